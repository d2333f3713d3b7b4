"""A kernel is charged for what it uses of a shared file."""

from collections import Counter

import pytest

from kernelscope.paper.needed_lines import needed_lines

SHARED = {
    "../common/helpers.py": """\
from .plans import plan
from .sizes import WIDTH

@jit
def small(x):  # A remark.

    return x * WIDTH

def large(x):
    return plan(compiled("large.cu"), x)

BY_NAME = globals()
""",
    "../common/plans.py": "def plan(kernel, x):\n    return kernel(x)\n",
    "../common/sizes.py": "WIDTH = 8\nHEIGHT = 4\n",
    "../common/large.cu": '#include "pack.cuh"\n// A remark.\nvoid f() {}\n',
    "../common/pack.cuh": "struct Pack {};\n",
}
SMALL = {"helpers.py": 4, "sizes.py": 1}
LARGE = {"helpers.py": 3, "plans.py": 2, "large.cu": 2, "pack.cuh": 1}
WHOLE = LARGE | {"helpers.py": 8, "sizes.py": 1}


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ("from ..common.helpers import small\nsmall(1)", SMALL),
        ("from ..common.helpers import large as other\nother(1)", LARGE),
        ("from ..common import helpers\nhelpers.small(1)", SMALL),
        ("from ..common import helpers\nchoose(helpers)", WHOLE),
        ("from ..common.helpers import BY_NAME\nBY_NAME['small']", WHOLE),
        ("from torch import large\nlarge(1)", {}),
    ],
)
def test_only_what_is_reached_counts(own, expected):
    counts = Counter(file.removeprefix("../common/") for file, _ in needed_lines({"own.py": own} | SHARED))
    assert counts == {"own.py": 2} | expected

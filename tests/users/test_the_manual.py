"""The examples of docs/own-kernels.md, as they stand there."""

import re
import shlex
from pathlib import Path

import pytest
from arena import ON_GPU, check_cases, write

PAGE = (Path(__file__).parents[2] / "docs/own-kernels.md").read_text()
FILES = dict(re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))


@pytest.mark.parametrize("overrides", re.findall(r"^kernelscope sweep (.*)", PAGE, re.MULTILINE))
def test_each_example_passes_the_gate(overrides):
    for name, text in FILES.items():
        write(name, text)
    _, example = check_cases(*shlex.split(overrides), "framework=torch")
    assert example.status == ("compiled" if ".cu" in overrides and not ON_GPU else "ok"), example.reason

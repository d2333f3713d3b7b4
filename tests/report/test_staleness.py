"""A published case goes stale when its code changes, and not when its comments or formatting do."""

from pathlib import Path

import factories as f
import pytest

from kernelscope.paper.staleness import stale_cases
from kernelscope.records import Build
from kernelscope.report.study import Study
from kernelscope.storage.code_digest import code_digest
from kernelscope.storage.sources import source_digest, source_texts

KERNEL = Path(__file__).parents[2] / "kernels/vector_add/cuda_vectorized.py"
PYTHON = 'def f(x):\n    return g(x, "evict_last") + 1\n'
CUDA = '#define TWICE(x) (2 * (x))\nint f(int a, int b) { asm("a  b"); return a + ++b; }\n'


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "is_same"),
    [
        ("a.py", PYTHON, "def", '"""What."""\n\n# Why.\ndef', True),
        ("a.py", PYTHON, ":\n", ':\n    """What."""\n', True),
        ("a.py", PYTHON, 'g(x, "evict_last")', "g(\n  x,\n  'evict_last',\n)", True),
        ("a.py", PYTHON, "last", "first", False),
        ("a.py", PYTHON, "+ 1", "+ 1.0", False),
        ("a.cu", CUDA, "int f(int a, ", "// Why.\nint f(\n  int a /* first */,", True),
        ("a.cu", CUDA, "(2 * (x))", "\\\n  (2*(x))  // twice", True),
        ("a.cu", CUDA, "TWICE(x)", "TWICE (x)", False),
        ("a.cu", CUDA, "))\nint", ")) int", False),
        ("a.cu", CUDA, "a + ++b", "a++ + b", False),
        ("a.cu", CUDA, "a  b", "a b", False),
    ],
)
def test_only_code_moves_the_digest(name, text, old, new, is_same):
    assert old in text
    assert (code_digest({name: text}) == code_digest({name: text.replace(old, new)})) == is_same


@pytest.mark.parametrize(("addition", "stale"), [("\n# A remark.\n", 0), ("\nFASTER = True\n", 1)])
def test_a_case_is_judged_by_the_source_that_it_stored(addition, stale):
    texts = source_texts(KERNEL)
    texts[KERNEL.name] += addition
    workload = f.workload({"cuda": 400.0})
    workload.results[0].build = Build(source_sha256="another", sources={name: name for name in texts})
    study = Study.of([f.sweep(workload)], lambda sweep_id, name: texts[name].encode())
    assert len(stale_cases(study)) == stale


def test_a_case_that_was_measured_again_is_stale_only_in_its_older_sweep():
    old, new = (f.workload({"cuda": 400.0}) for _ in range(2))
    old.results[0].build = Build(source_sha256="another")
    new.results[0].build = Build(source_sha256=source_digest(KERNEL))
    study = Study.of([f.sweep(old, id="old", experiment="peak"), f.sweep(new, id="new")], None)
    study.stale = stale_cases(study)
    verdicts = {contest.sweep.info.id: study.is_stale(contest, *contest.scores) for contest in study.contests}
    assert verdicts == {"old": True, "new": False}

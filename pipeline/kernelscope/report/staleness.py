"""Which stored cases ran source other than the installed kernels'."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from omegaconf import OmegaConf

from kernelscope.analysis.scores import Score
from kernelscope.records import Case
from kernelscope.report.palette import LIBRARIES, USER
from kernelscope.sources import source_digest

PACKAGE = Path(__file__).parent.parent


def stale_cases(scores: Iterable[Score]) -> list[Case]:
    """A kernel that is gone counts as changed. Users' files and KernelBench problems are not installed."""
    current = cache(_current_digest)
    stale = {
        case.key: case
        for score in scores
        if (case := score.case).framework != USER and case.shape and (build := score.result.build)
        if build.source_sha256 != current(case.op, case.framework, case.variant)
    }
    return list(stale.values())


def _current_digest(op: str, framework: str, variant: str) -> str | None:
    config = PACKAGE / "conf/op" / f"{op}.yaml"
    if not config.is_file():
        return None
    has_file = framework not in LIBRARIES and variant != "none"  # otherwise the op's own digest is stored
    name = f"{framework}_{variant.removesuffix('_debug')}.py" if has_file else "op.py"
    file = PACKAGE / "kernels" / OmegaConf.load(config).folder / name
    return source_digest(file) if file.is_file() else None

"""Which stored cases ran code other than the installed kernels'. Comments and formatting are no code."""

from functools import cache
from pathlib import Path

from omegaconf import OmegaConf

from kernelscope.records import USER, Build, Case
from kernelscope.report.palette import LIBRARIES
from kernelscope.report.study import Study
from kernelscope.storage.code_digest import code_digest
from kernelscope.storage.sources import source_digest, source_texts

PACKAGE = Path(__file__).parent.parent


def stale_cases(study: Study) -> dict[tuple[str, str], Case]:
    """A kernel that is gone counts as changed. Users' files and problems are not installed."""
    installed = cache(_installed_digests)
    measured: dict[str, str] = {}

    def is_current(sweep_id: str, case: Case, build: Build) -> bool:
        exact, code = installed(case.op, case.framework, case.variant)
        if build.source_sha256 == exact:
            return True
        if build.source_sha256 not in measured:
            texts = {name: study.read_file(sweep_id, kept).decode() for name, kept in build.sources.items()}
            measured[build.source_sha256] = code_digest(texts)
        return measured[build.source_sha256] == code

    return {
        (contest.sweep.info.id, case.key): case
        for contest in study.contests
        for score in contest.scores
        if (case := score.case).framework != USER and case.is_declared_op and (build := score.result.build)
        if not is_current(contest.sweep.info.id, case, build)
    }


def _installed_digests(op: str, framework: str, variant: str) -> tuple[str | None, str | None]:
    """Of the exact text, and of the code in it."""
    config = PACKAGE / "conf/op" / f"{op}.yaml"
    if not config.is_file():
        return None, None
    has_file = framework not in LIBRARIES and variant != "none"  # otherwise the op's own digest is stored
    name = f"{framework}_{variant.removesuffix('_debug')}.py" if has_file else "op.py"
    file = PACKAGE / "kernels" / OmegaConf.load(config).folder / name
    return (source_digest(file), code_digest(source_texts(file))) if file.is_file() else (None, None)

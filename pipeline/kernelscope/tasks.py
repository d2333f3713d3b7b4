"""What planning hands to measuring: a task for each workload, which says where its code is."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from kernelscope.records import Build, Case, Result, Status
from kernelscope.settings import TimingConfig

CPU = "cpu"
USER = "user"


class Entrant(Struct, frozen=True, kw_only=True):
    """A contender that is still to be loaded."""

    case: Case
    adapter: str  # a module under `frameworks`
    file: str | None = None
    fingerprint: str = ""
    source_sha256: str = ""  # of `file`, or of the op's where there is none
    sources: dict[str, str] = {}  # as in `Build`, once the sweep has kept them
    config: dict[str, Any] | None = None  # in place of the kernel's own choice

    def ended(self, status: Status, reason: str | None = None) -> Result:
        build = Build(source_sha256=self.source_sha256, sources=self.sources)
        return Result(case=self.case, status=status, reason=reason, fingerprint=self.fingerprint, build=build)


class Rules(Struct, frozen=True, kw_only=True):
    """The settings that a measurement depends on."""

    seed: int
    gate: Literal["timed_shapes", "awkward", "large"]
    timeout_s: float
    compile_timeout_s: float
    timing: TimingConfig
    debug: bool = False


class Task(Struct, frozen=True, kw_only=True):
    op_file: str  # an op.py, or a KernelBench problem
    entrants: tuple[Entrant, ...]
    rules: Rules

    @property
    def case(self) -> Case:
        """For what all its cases share: op, params, dtype, shape, GPU and timing mode."""
        return self.entrants[0].case

    @property
    def key(self) -> str:
        return self.case.workload_key

    def only(self, *entrants: Entrant) -> "Task":
        return replace(self, entrants=entrants)

"""The options in conf/, as types. Their defaults and their meaning are in the YAML files."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from kernelscope.ncu.config import NcuConfig
from kernelscope.scoring.clocks import Clock
from kernelscope.stages.rules import TimingConfig
from kernelscope.storage.schema import Count, Positive, Strict

Sizes = Annotated[tuple[Count, ...], Meta(min_length=1)]


class DefaultShapes(Strict, frozen=True):
    large: Sizes  # far larger than any L2 cache
    small: Sizes  # for GPUs with little memory
    cpu: Sizes


class OpConfig(Strict, frozen=True):
    folder: str
    dtypes: tuple[str, ...]
    shapes: DefaultShapes
    default_variants: tuple[str, ...] = ()  # a framework runs the first of these that it has
    dimensions: tuple[str, ...] | None = None  # what `shape=` must list; None where any rank will do
    params: dict[str, Any] = {}
    # A case names these only where they differ from the default, so results from before they existed compare.
    optional_params: dict[str, Any] = {}


class FrameworkConfig(Strict, frozen=True):
    adapter: str
    variant: str | None = None  # a library's only one; the others have a file for each, beside the op
    ops: tuple[str, ...] | None = None  # that a library has, if not all


class GpuConfig(Strict, frozen=True):
    partition: str | None
    gres: str | None


class LocalLauncher(Strict, frozen=True, tag_field="name", tag="local"):
    pass


class SlurmLauncher(Strict, frozen=True, tag_field="name", tag="slurm"):
    workloads_per_job: Count
    parallel_jobs: Count
    time_limit_min: Count
    cpus: Count
    memory_gb: Count
    retries: Count
    options: dict[str, Any]


class Workloads(Strict, frozen=True):
    """Some of an experiment's workloads. What is left out here takes the op's default."""

    op: tuple[str, ...]
    dtype: tuple[str, ...] | None = None
    shapes: tuple[Sizes, ...] | None = None
    params: dict[str, Any] = {}
    labels: tuple[str, ...] = ()
    variant: tuple[str, ...] | None = None
    kernel: tuple[str, ...] = ()  # besides the experiment's


class Experiment(Strict, frozen=True):
    """Either `op`, each at its default shape, or `workloads`. The command line narrows both."""

    op: tuple[str, ...] = ()
    workloads: tuple[Workloads, ...] = ()
    framework: tuple[str, ...] = ("torch", "cuda", "triton", "helion")
    timing: tuple[str, ...] = ("cold",)
    kernel: tuple[str, ...] = ()  # as for `kernel=`, from the experiment's own folder
    passes: Count | None = None  # this and the rest are read by conf/timing/cold.yaml
    max_rounds: Count | None = None
    noise_target: Positive | None = None
    time_cap_s: Positive | None = None


class Settings(Strict, frozen=True):
    seed: Annotated[int, Meta(ge=0)]
    gate: Literal["timed_shapes", "awkward", "large"]
    timeout_s: Positive
    compile_timeout_s: Positive
    budget_s: Positive | None
    debug: bool
    sanitizer: Literal["memcheck", "racecheck", "initcheck", "synccheck"] | None
    plan: bool
    strict: bool
    rank_by: Clock | None
    ncu: NcuConfig
    report: dict[str, Any]
    launcher: LocalLauncher | SlurmLauncher
    experiment: Experiment
    op: dict[str, OpConfig] = {}
    framework: dict[str, FrameworkConfig] = {}
    dtype: dict[str, Any] = {}
    gpu: dict[str, GpuConfig] = {}
    timing: dict[str, TimingConfig] = {}

"""The options in conf/, as types. Their defaults and their meaning are in the YAML files."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]
Sizes = Annotated[tuple[Count, ...], Meta(min_length=1)]


class Strict(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class DefaultShapes(Strict, frozen=True):
    large: Sizes  # far larger than any L2 cache
    small: Sizes  # for cards with little memory
    cpu: Sizes


class OpConfig(Strict, frozen=True):
    folder: str
    dtypes: tuple[str, ...]
    shapes: DefaultShapes
    default_variants: tuple[str, ...] = ()  # a framework runs the first of these that it has
    dimensions: tuple[str, ...] | None = None  # what `shape=` must list; None where any rank will do
    params: dict[str, Any] = {}


class FrameworkConfig(Strict, frozen=True):
    adapter: str
    variant: str | None = None  # a library's only one; the others have a file for each, beside the op
    ops: tuple[str, ...] | None = None  # that a library has, if not all


class GpuConfig(Strict, frozen=True):
    partition: str | None
    gres: str | None


class TimingConfig(Strict, frozen=True):
    passes: Count
    min_rounds: Annotated[int, Meta(ge=3)]
    max_rounds: Count
    noise_target: Positive
    time_cap_s: Positive
    settle_s: Positive = 1.0


class NcuConfig(Strict, frozen=True):
    enabled: bool
    set: str | None
    sections: tuple[str, ...]
    metrics: tuple[str, ...]
    kernels: str | None
    source: bool
    timeout_s: Positive
    max_mb: Positive
    cases_per_report: Count
    longest_call_ms: Positive
    labels: tuple[str, ...] | None = None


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


class Experiment(Strict, frozen=True):
    """Either `op`, each at its default shape, or `workloads`. The command line narrows both."""

    op: tuple[str, ...] = ()
    workloads: tuple[Workloads, ...] = ()
    framework: tuple[str, ...] = ("torch", "cuda", "triton", "helion")
    timing: tuple[str, ...] = ("cold",)
    max_rounds: Count | None = None  # this and the next are read by conf/timing/cold.yaml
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
    ncu: NcuConfig
    report: dict[str, Any]
    launcher: LocalLauncher | SlurmLauncher
    experiment: Experiment
    op: dict[str, OpConfig] = {}
    framework: dict[str, FrameworkConfig] = {}
    dtype: dict[str, Any] = {}
    gpu: dict[str, GpuConfig] = {}
    timing: dict[str, TimingConfig] = {}

"""What a sweep measures, as plain typed records. Their JSON is the stored format.

Records hold raw measurements only; rates, ratios and verdicts are derived in `scoring`.
"""

import hashlib
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import force_setattr

FORMAT_VERSION = 1
BASELINE = "torch"  # a framework
USER = "user"  # the framework of every kernel that is not built in
CPU = "cpu"  # in place of a GPU's name
NEVER_LAUNCHED = "it never launched a kernel that it defines"  # the start of a flag
RANGE_PREFIX = "kernelscope-"  # of the NVTX range around a profiled call

Status = Literal["ok", "wrong", "error", "timeout", "out_of_memory", "unsupported", "compiled"]
RankingRule = Literal["last", "mean", "geom"]  # the last workload's time, or a mean of all
FAILURES: frozenset[Status] = frozenset({"wrong", "error", "timeout", "out_of_memory"})


def digest(*parts: object) -> str:
    """A short stable name for any values that JSON can hold."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]


class Case(Struct, frozen=True, kw_only=True):
    """One contender on one workload."""

    op: str
    framework: str
    variant: str
    dtype: str
    shape: tuple[int, ...]
    gpu: str
    timing: str  # such as cold or graph; cold_wall where CUPTI failed; host on a CPU
    params: dict[str, Any] = {}
    labels: tuple[str, ...] = ()
    # What says which result is right: an `Op` with its YAML file, a KernelBench file, a GPU MODE folder, or
    # a plain function.
    defined_by: Literal["op", "kernelbench", "gpumode", "function"] = "op"
    problem_set: str = ""  # the folder that such a file or folder lies in
    ranking_by: RankingRule = "geom"

    def __post_init__(self) -> None:
        if self.defined_by == "op" and not self.shape:  # how records without that field mark such a file
            force_setattr(self, "defined_by", "kernelbench")

    @property
    def is_declared_op(self) -> bool:
        return self.defined_by == "op"

    @property
    def workload_key(self) -> str:
        """Shared by the cases that get the same inputs and are timed against each other."""
        return digest(self.op, self.params, self.dtype, self.shape, self.gpu, self.timing)

    @property
    def key(self) -> str:
        return digest(self.workload_key, self.framework, self.variant)

    @property
    def nvtx_range(self) -> str:
        """What the profiler finds this case's kernels under."""
        return RANGE_PREFIX + self.key

    @property
    def contender(self) -> str:
        return f"{self.framework}/{self.variant}"

    @property
    def workload_name(self) -> str:
        return f"{self.op} {self.dtype} {'x'.join(map(str, self.shape))}".rstrip()

    @property
    def name(self) -> str:
        return f"{self.workload_name} {self.contender}"


class Device(Struct, frozen=True, kw_only=True):
    """A GPU, or the CPU, as it describes itself."""

    config_name: str  # what `Case.gpu` holds: h100, cpu, rtx_4060_laptop
    name: str
    memory_bytes: int
    capability: tuple[int, int] | None = None
    driver: str | None = None
    sm_count: int | None = None
    l2_bytes: int | None = None
    shared_memory_bytes: int | None = None  # the most that one block can have
    peak_gbps: float | None = None
    peak_tflops: dict[str, float] = {}  # by dtype; dense, at the advertised boost clock
    clock_headroom: float = 1.0  # the highest clock over that one


class Environment(Struct, frozen=True, kw_only=True):
    """Where a workload was measured."""

    device: Device
    versions: dict[str, str]
    git_commit: str | None = None
    copy_gbps: float | None = None  # a large device copy, counting bytes read and written


class TensorInfo(Struct, frozen=True, kw_only=True):
    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str


class Work(Struct, frozen=True, kw_only=True):
    """The least that one call must do, as its op declares it."""

    bytes: int | None
    flops: int | None
    multiplies_matrices: bool  # then the dtype's own peak applies, otherwise that of fp32
    tensors: tuple[TensorInfo, ...] = ()
    precision_policy: str = ""


class CodeFacts(Struct, frozen=True, kw_only=True):
    """What the compiler made of one device function."""

    kernel: str
    arch: str
    registers: int | None = None
    shared_memory_bytes: int | None = None
    spill_bytes: int | None = None
    widest_load_bytes: int | None = None
    tensor_cores: bool = False
    tma: bool = False


class Build(Struct, kw_only=True):
    """Which code ran, with which configuration."""

    source_sha256: str
    sources: dict[str, str] = {}  # name for readers -> file in the sweep's folder
    config: dict[str, Any] = {}
    config_origin: Literal["tuned", "borrowed", "default"] | None = None
    search_s: float | None = None
    compile_s: float | None = None  # building the timed shape's code ahead of the first call
    first_call_s: float | None = None  # loading, compiling unless cached, and one call
    code: list[CodeFacts] = []
    only_pytorch: bool | None = None  # a user's files define no kernel, and use no other library of kernels
    launched: list[str] = []  # the kernels of a timed call, by name; on a CPU, the emulated ones
    files_used: dict[
        str, str
    ] = {}  # what a user's file really imported and read: name as in `sources` -> digest


class Accuracy(Struct, frozen=True, kw_only=True):
    """Errors against the fp64 reference, over every element of the timed shape."""

    max_abs_error: float
    max_rel_error: float
    rel_l2_error: float
    over_one_percent: int
    elements: int
    bound_used: float  # the largest error as a share of its bound; above 1 is wrong


class Conditions(Struct, frozen=True, kw_only=True):
    """The state of the GPU while a workload was timed."""

    sm_clock_mhz: tuple[int, int] | None = None  # lowest and highest seen
    memory_clock_mhz: tuple[int, int] | None = None
    max_power_w: float | None = None
    throttle_reasons: tuple[str, ...] = ()
    other_processes: int | None = None
    power_limit_w: float | None = None


class Timing(Struct, frozen=True, kw_only=True):
    """Raw samples. Within a workload, samples at the same place were taken side by side."""

    rounds_us: list[list[float]]
    stopped_by: Literal["noise_target", "time_cap", "round_count"]
    launch_overhead_us: float | None = None
    joules_per_call: float | None = None  # the median of `joules_readings`, where there are any
    conditions: Conditions | None = None
    wall_rounds_us: list[list[float]] = []  # from the start of a call until all streams are idle
    joules_readings: list[float] = []
    mean_power_w: float | None = None  # while those were taken

    @property
    def samples_us(self) -> list[float]:
        return [sample for samples in self.rounds_us for sample in samples]

    @property
    def wall_samples_us(self) -> list[float]:
        return [sample for samples in self.wall_rounds_us for sample in samples]


class RuleResult(Struct, frozen=True, kw_only=True):
    """A finding of one of Nsight Compute's own rules."""

    name: str
    message: str
    estimated_speedup_pct: float | None = None


class KernelProfile(Struct, frozen=True, kw_only=True):
    """The counters of one kernel launch. A counter that was not collected is absent."""

    kernel: str
    metrics: dict[str, float]  # by kernelscope's names, such as duration_ns, dram_pct and sm_pct
    stalls: dict[str, float] = {}  # stall reason -> its share of warp cycles, in percent
    rules: list[RuleResult] = []
    extra: dict[str, float] = {}  # metrics that the user asked for, by Nsight Compute's names


class Profile(Struct, frozen=True, kw_only=True):
    """The kernels of one call, or of one imported file."""

    kernels: list[KernelProfile]
    report: str | None = None  # file in the sweep's folder; many cases may share it
    nvtx_range: str | None = None  # marks this case's kernels in that file


class SuiteCheck(Struct, frozen=True, kw_only=True):
    """The verdict of a problem set's own rule."""

    passed: bool
    reason: str | None = None
    time_us: float | None = None  # the mean of unchecked calls, under that set's backend flags

    @property
    def word(self) -> str:
        return "pass" if self.passed else "fail"


class Result(Struct, kw_only=True):
    case: Case
    status: Status
    reason: str | None = None
    fingerprint: str = ""  # of source, settings and versions: a resumed sweep reuses only equal ones
    build: Build | None = None
    accuracy: Accuracy | None = None  # the worst figures of all outputs
    accuracy_by_output: dict[str, Accuracy] = {}  # where there are several
    checks: list[str] = []  # what the gate ran or skipped, in words
    flags: list[str] = []  # what the gate saw that a reader of this result must know
    suite_check: SuiteCheck | None = None
    timing: Timing | None = None
    profile: Profile | None = None
    profile_note: str | None = None  # why there is no profile
    log: str | None = None  # file in the sweep's folder


class PlannedCase(Struct, frozen=True, kw_only=True):
    """A case that is still to be measured, and where its code is."""

    case: Case
    adapter: str  # a module under `frameworks`
    file: str | None = None
    function: str | None = None  # in a user's file, in place of the usual entry point
    fingerprint: str = ""
    source_sha256: str = ""  # of `file`, or of the op's where there is none
    sources: dict[str, str] = {}  # as in `Build`, once the sweep has kept them
    config: dict[str, Any] | None = None  # in place of the kernel's own choice

    def ended(self, status: Status, reason: str | None = None) -> Result:
        build = Build(source_sha256=self.source_sha256, sources=self.sources)
        return Result(case=self.case, status=status, reason=reason, fingerprint=self.fingerprint, build=build)


class Workload(Struct, kw_only=True):
    """The results of one timing run, which are committed together or not at all."""

    results: list[Result]
    measured_at: float  # seconds since the epoch
    environment: Environment | None = None
    work: Work | None = None
    final: bool = True  # False while its capture is still to come

    @property
    def key(self) -> str:
        return self.results[0].case.workload_key


class ImportedProfile(Struct, frozen=True, kw_only=True):
    """A Nsight Compute file that was made elsewhere."""

    name: str
    sha256: str
    profile: Profile


class SweepInfo(Struct, kw_only=True):
    id: str
    experiment: str
    started_at: float
    overrides: list[str] = []
    config: dict[str, Any] = {}  # resolved; the axes hold their chosen options by name
    cases: list[Case] = []  # the plan
    command_key: str = ""  # equal for runs of the same command, which resume each other
    complete: bool = False
    notes: list[str] = []  # such as why there are no counters
    profiles: list[ImportedProfile] = []
    format_version: int = FORMAT_VERSION


class Sweep(Struct, kw_only=True):
    """A sweep as read back from a store or a bundle."""

    info: SweepInfo
    workloads: list[Workload]
    run_ids: dict[str, str] = {}  # case key -> MLflow run
    imported: bool = False  # came in a bundle, and was not measured here

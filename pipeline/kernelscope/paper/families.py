"""The kinds of work that the paper compares, in its order. A workload is in the first that fits."""

from collections.abc import Callable
from dataclasses import dataclass

from kernelscope.records import Case
from kernelscope.report.standings import CUBLAS_OPS
from kernelscope.report.study import Contest

HALF = ("fp16", "bf16")
ALIGNED_ELEMENTS = 8  # 16 bytes, which the widest loads and the TMA need


@dataclass(frozen=True)
class Family:
    name: str
    holds: Callable[[Contest], bool]
    is_highlight: bool = True  # has a row on the first page and in the README


def _ops(*ops: str, dtypes: tuple[str, ...] = ()) -> Callable[[Contest], bool]:
    return lambda contest: contest.case.op in ops and (not dtypes or contest.case.dtype in dtypes)


def is_ragged(product: Case) -> bool:
    """Whether a row of A, B or C, as it lies in memory, is not aligned."""
    (m, k, n), layout = product.shape[-3:], product.params.get("layout", "nn")
    rows = k if layout[0] == "n" else m, n if layout[1] == "n" else k, n
    return any(row % ALIGNED_ELEMENTS for row in rows)


def _is_gemm(case: Case, dtypes: tuple[str, ...] = (), ragged: bool = False) -> bool:
    return case.op in CUBLAS_OPS and (not dtypes or case.dtype in dtypes) and is_ragged(case) == ragged


def _layers_of(experiment: str) -> Callable[[Contest], bool]:
    """Without the ragged ones, of which a few would make the mean of all the others."""
    return lambda contest: contest.sweep.info.experiment == experiment and _is_gemm(contest.case)


def _plain_gemm(*dtypes: str) -> Callable[[Contest], bool]:
    return lambda c: _is_gemm(c.case, dtypes) and not (LLM.holds(c) or TRAINING.holds(c))


def _is_elementwise(contest: Contest) -> bool:
    op = contest.case.op
    is_flat = len(contest.case.shape) == 1 and not op.startswith(("vector_add", "softmax", "dropout"))
    return is_flat or op in ("rope", "scale_rows", "swiglu", "swiglu_backward")


ANY_WIDTH = Family("rows of any width", lambda c: c.sweep.info.experiment == "rows", is_highlight=False)
SOFTMAX = Family("softmax", _ops("softmax", "softmax_backward"))
HALF_GEMM = Family("16-bit GEMM", _plain_gemm(*HALF))
LLM = Family("inference GEMM", _layers_of("llm"), is_highlight=False)
TRAINING = Family("training GEMM", _layers_of("models"))
RAGGED = Family("ragged GEMM", lambda contest: _is_gemm(contest.case, HALF, ragged=True))
ATTENTION = Family("16-bit attention", _ops("attention", dtypes=HALF))
FP32_ATTENTION = Family("fp32 attention", _ops("attention", dtypes=("fp32",)), is_highlight=False)
TF32_ATTENTION = Family("TF32 attention", _ops("attention", dtypes=("tf32",)), is_highlight=False)
FAMILIES = (
    Family("vector add", _ops("vector_add"), is_highlight=False),
    Family("elementwise functions", _is_elementwise),
    ANY_WIDTH,
    SOFTMAX,
    Family("norms", _ops("layer_norm", "rms_norm")),
    Family("norm backward", _ops("rms_norm_backward"), is_highlight=False),
    Family("cross entropy", _ops("cross_entropy"), is_highlight=False),
    Family("dropout", _ops("dropout"), is_highlight=False),
    Family("max pooling", _ops("max_pool2d"), is_highlight=False),
    Family("fp32 GEMM", _plain_gemm("fp32")),
    Family("TF32 GEMM", _plain_gemm("tf32"), is_highlight=False),
    HALF_GEMM,
    LLM,
    TRAINING,
    RAGGED,
    Family("fp8 GEMM", _ops("scaled_mm")),
    Family("int4 GEMM", _ops("int4_mm")),
    ATTENTION,
    Family("attention backward", _ops("attention_backward")),
    FP32_ATTENTION,
    TF32_ATTENTION,
    Family("16-bit convolution", _ops("conv2d", dtypes=HALF), is_highlight=False),
    Family("32-bit convolution", _ops("conv2d"), is_highlight=False),
)


def family_of(contest: Contest) -> Family | None:
    """`experiment=tuning` repeats workloads with other configurations, and so is in none."""
    counts = contest.case.is_declared_op and contest.sweep.info.experiment != "tuning"
    return next((family for family in FAMILIES if counts and family.holds(contest)), None)

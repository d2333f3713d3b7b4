"""The `peak` and `transformer` bundles, as the tables of docs/kernels.md and transformer.md. Needs no GPU.

python tests/benchmarks/speed_table.py [FOLDER]
"""

import sys
from pathlib import Path
from statistics import geometric_mean

from kernelscope.report.bundled import bundled_study
from kernelscope.report.study import gpu_name

LANGUAGES = ("cuda", "triton", "helion")


def over_torch(score):
    return score.speedup.value


def of_copy(score):
    return score.pct_of_copy / 100


def rows_of(*widths):
    return lambda case: case.op.startswith("softmax") and case.shape[-1] in widths


def gemm(dtype):
    return lambda case: case.op == "bmm" and case.dtype == dtype


# Which cases, their figure, and how figures combine.
ROWS = {
    "vector_add, lowest of 3 dtypes, × torch": (lambda case: case.op == "vector_add", over_torch, min),
    "softmax and backward, widths to 8192, lowest, × copy": (rows_of(256, 1024, 4096, 8192), of_copy, min),
    "the same, widths 32768 and 131072": (rows_of(32768, 131072), of_copy, min),
    "GEMM fp16, geometric mean, × cuBLAS": (gemm("fp16"), over_torch, geometric_mean),
    "GEMM bf16": (gemm("bf16"), over_torch, geometric_mean),
    "GEMM tf32": (gemm("tf32"), over_torch, geometric_mean),
    "GEMM IEEE fp32": (gemm("fp32"), over_torch, geometric_mean),
}


def report(folder):
    with bundled_study(folder) as (study, _):
        contests = [c for c in study.contests if c.sweep.info.experiment == "peak" and not c.case.labels]
    gpus = sorted({contest.case.gpu for contest in contests})
    lines = ["| Work | GPU | CUDA | Triton | Helion |", "|---|---|--:|--:|--:|"]
    for work, (chosen, figure, combine) in ROWS.items():
        for gpu in gpus:
            cases = [c for c in contests if c.case.gpu == gpu and chosen(c.case)]
            figures = [f"{combine(figure(c.entries[name]) for c in cases):.3f}" for name in LANGUAGES]
            lines.append(f"| {work if gpu == gpus[0] else ''} | {gpu_name(gpu)} | {' | '.join(figures)} |")
    return "\n".join(lines)


# Each op's measure, and its figure.
MEASURES = {
    "attention": ("× cuDNN", over_torch),
    "attention_backward": ("× cuDNN", over_torch),
    "scaled_mm": ("× `torch._scaled_mm`", over_torch),
    "int4_mm": ("× copy, M up to 16", of_copy),
    "cross_entropy": ("× copy", of_copy),
    "rms_norm_backward": ("× copy", of_copy),
}


def means(contests):
    yield "| Op | Measure | Workloads | CUDA | Triton | Helion | torch.compile |"
    yield "|---|---|--:|--:|--:|--:|--:|"
    for op, (measure, figure) in MEASURES.items():
        own = [c for c in contests if c.case.op == op and (op != "int4_mm" or c.case.shape[0] <= 16)]
        each = [[figure(c.entries[name]) for c in own] for name in (*LANGUAGES, "torch_compile")]
        cells = [f"{geometric_mean(figures):.3f} ({min(figures):.2f})" for figures in each]
        yield f"| `{op}` | {measure} | {len(own)} | {' | '.join(cells)} |"


def neighbours(contests):
    yield "| Op | Main shape | Neighbour | CUDA | Triton | Helion |\n|---|---|---|--:|--:|--:|"
    labelled = {(c.case.op, label): c for c in contests for label in c.case.labels}
    for op, (_, figure) in MEASURES.items():
        main, near = labelled[op, "main"], labelled[op, "neighbour"]
        cells = [" × ".join(map(str, contest.case.shape)) for contest in (main, near)]
        cells += [f"{figure(near.entries[name]) / figure(main.entries[name]):.2f}" for name in LANGUAGES]
        yield f"| `{op}` | {' | '.join(cells)} |"


def transformer_report(folder):
    with bundled_study(folder) as (study, _):
        contests = [c for c in study.contests if c.sweep.info.experiment == "transformer"]
    return "\n".join([*means(contests), "", *neighbours(contests)])


if __name__ == "__main__":
    bundles = Path(sys.argv[1] if sys.argv[1:] else "reports/study")
    print(report(bundles), transformer_report(bundles), sep="\n\n")

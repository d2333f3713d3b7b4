"""The published bundles, as the tables of docs/kernels.md and transformer.md. Needs no GPU.

python tests/benchmarks/speed_table.py [FOLDER]
"""

import sys
from pathlib import Path
from statistics import geometric_mean

from kernelscope.paper.families import is_ragged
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
    return lambda case: case.op == "bmm" and case.dtype == dtype and is_aligned(case)


def of_op(name):
    return lambda case: case.op == name


def is_aligned(case):
    return not is_ragged(case)


def mean(figures):
    return f"{geometric_mean(figures):.3f}"


def lowest(figures):
    return f"{min(figures):.3f}"


def mean_and_lowest(figures):
    return f"{geometric_mean(figures):.2f} ({min(figures):.2f})"


# Which cases, their figure, and how figures combine.
PEAK = {
    "vector_add, lowest of 3 dtypes, × torch": (of_op("vector_add"), over_torch, lowest),
    "softmax and backward, widths to 8192, lowest, × copy": (rows_of(256, 1024, 4096, 8192), of_copy, lowest),
    "the same at width 5000": (rows_of(5000), of_copy, lowest),
    "the same at 32768 and 131072": (rows_of(32768, 131072), of_copy, lowest),
    "GEMM fp16, geometric mean, × cuBLAS": (gemm("fp16"), over_torch, mean),
    "GEMM bf16": (gemm("bf16"), over_torch, mean),
    "GEMM tf32": (gemm("tf32"), over_torch, mean),
    "GEMM IEEE fp32": (gemm("fp32"), over_torch, mean),
    "GEMM bf16, 4097³": (lambda case: case.op == "bmm" and is_ragged(case), over_torch, mean),
}
MODELS = {
    "the 90 aligned products: geometric mean": (is_aligned, over_torch, mean),
    "the lowest of those": (is_aligned, over_torch, lowest),
    "the 6 ragged products: geometric mean": (is_ragged, over_torch, mean),
    "the lowest of these": (is_ragged, over_torch, lowest),
}
ROWS = {
    name: (of_op(name), of_copy, mean_and_lowest)
    for name in ("softmax", "softmax_backward", "rms_norm", "layer_norm")
}
# By experiment, with the heading of the first column.
TABLES = {
    "peak": ("Work", PEAK),
    "models": ("× cuBLAS, bf16", MODELS),
    "rows": ("× copy, bf16: geometric mean (lowest)", ROWS),
}


def by_gpu(contests):
    gpus = sorted({contest.case.gpu for contest in contests})
    return {gpu_name(gpu): [c for c in contests if c.case.gpu == gpu] for gpu in gpus}


def row_group(heads, cells_by_gpu):
    """A row for each GPU. Only the first has the cells that they share."""
    for gpu, cells in cells_by_gpu.items():
        yield f"| {' | '.join([*heads, gpu, *cells])} |"
        heads = [""] * len(heads)


def table(contests, heading, rows):
    yield f"| {heading} | GPU | CUDA | Triton | Helion |\n|---|---|--:|--:|--:|"
    for work, (chosen, figure, combine) in rows.items():
        cells = {
            gpu: [combine([figure(c.entries[name]) for c in own]) for name in LANGUAGES]
            for gpu, own in by_gpu([c for c in contests if chosen(c.case)]).items()
        }
        yield from row_group([work], cells)


def report(folder):
    with bundled_study(folder) as (study, _):
        contests = {name: [c for c in study.contests if c.sweep.info.experiment == name] for name in TABLES}
    return "\n\n".join("\n".join(table(contests[name], *TABLES[name])) for name in TABLES)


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
    yield "| Op | Measure | Workloads | GPU | CUDA | Triton | Helion | torch.compile |"
    yield "|---|---|--:|---|--:|--:|--:|--:|"
    frameworks = (*LANGUAGES, "torch_compile")
    for op, (measure, figure) in MEASURES.items():
        chosen = [c for c in contests if c.case.op == op and (op != "int4_mm" or c.case.shape[0] <= 16)]
        cells = {
            gpu: [mean_and_lowest([figure(c.entries[name]) for c in own]) for name in frameworks]
            for gpu, own in by_gpu(chosen).items()
        }
        yield from row_group([f"`{op}`", measure, str(len({c.name for c in chosen}))], cells)


def neighbours(contests):
    yield "| Op | Main shape | Neighbour | GPU | CUDA | Triton | Helion |\n|---|---|---|---|--:|--:|--:|"
    for op, (_, figure) in MEASURES.items():
        cells = {}
        for gpu, own in by_gpu(contests).items():
            labelled = {label: c for c in own if c.case.op == op for label in c.case.labels}
            main, near = labelled["main"], labelled["neighbour"]
            cells[gpu] = [f"{figure(near.entries[n]) / figure(main.entries[n]):.2f}" for n in LANGUAGES]
        shapes = [" × ".join(map(str, contest.case.shape)) for contest in (main, near)]
        yield from row_group([f"`{op}`", *shapes], cells)


def transformer_report(folder):
    with bundled_study(folder) as (study, _):
        contests = [c for c in study.contests if c.sweep.info.experiment == "transformer"]
    return "\n".join([*means(contests), "", *neighbours(contests)])


if __name__ == "__main__":
    bundles = Path(sys.argv[1] if sys.argv[1:] else "reports/study")
    print(report(bundles), transformer_report(bundles), sep="\n\n")

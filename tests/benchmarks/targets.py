"""The speed targets beside what the bundles hold, as the Markdown table of docs/kernels.md. Needs no GPU.

python tests/benchmarks/targets.py [FOLDER]

The exit status is 1 if a target is missed.
"""

import sys
from pathlib import Path
from statistics import geometric_mean

from kernelscope.report.bundled import bundled_study
from kernelscope.report.study import gpu_name

LANGUAGES = ("cuda", "triton", "helion")
LLM_TARGET = 0.95


def over_torch(score):
    return score.speedup.value


def of_copy(score):
    return score.pct_of_copy / 100


def rows_of(*widths):
    return lambda case: case.op.startswith("softmax") and case.shape[-1] in widths


def gemm(dtype):
    return lambda case: case.op == "bmm" and case.dtype == dtype


# Which cases, their figure, how figures combine, and the target for each language.
TARGETS = {
    "vector_add, lowest of 3 dtypes, × torch": (
        lambda case: case.op == "vector_add", over_torch, min, (0.99, 0.99, 0.99),
    ),
    "softmax and backward, widths to 8192, lowest, × copy": (
        rows_of(256, 1024, 4096, 8192), of_copy, min, (0.96, 0.93, 0.93),
    ),
    "the same, widths 32768 and 131072": (rows_of(32768, 131072), of_copy, min, (0.93, 0.85, 0.80)),
    "GEMM fp16, geometric mean, × cuBLAS": (gemm("fp16"), over_torch, geometric_mean, (1.00, 0.96, 0.93)),
    "GEMM bf16": (gemm("bf16"), over_torch, geometric_mean, (1.00, 0.96, 0.93)),
    "GEMM tf32": (gemm("tf32"), over_torch, geometric_mean, (0.90, 0.75, 0.75)),
    "GEMM IEEE fp32": (gemm("fp32"), over_torch, geometric_mean, (0.90, 0.75, 0.75)),
}  # fmt: skip


def peak_table(contests):
    gpus = sorted({contest.case.gpu for contest in contests})
    lines = ["| Work | GPU | CUDA | Triton | Helion |", "|---|---|--:|--:|--:|"]
    for work, (chosen, figure, combine, targets) in TARGETS.items():
        lines.append(f"| {work} | *target* | {' | '.join(f'*{target:.2f}*' for target in targets)} |")
        for gpu in gpus:
            cases = [c for c in contests if c.case.gpu == gpu and chosen(c.case) and not c.case.labels]
            figures = [combine(figure(c.entries[name]) for c in cases) for name in LANGUAGES]
            lines.append(f"| | {gpu_name(gpu)} | {' | '.join(map(judged, figures, targets))} |")
    return lines


def llm_lines(contests):
    for gpu in sorted({contest.case.gpu for contest in contests}):
        times = [
            {name: score.time_us for name, score in c.entries.items()} for c in contests if c.case.gpu == gpu
        ]
        best = geometric_mean(time["cublaslt"] / min(time[name] for name in LANGUAGES) for time in times)
        yield f"\nllm on {gpu_name(gpu)}, the best of the three, × tuned cuBLASLt: {judged(best, LLM_TARGET)}"


def judged(figure, target):
    return f"{figure:.3f}" if figure >= target else f"**{figure:.3f}, missed**"


def report(folder):
    with bundled_study(folder) as (study, _):
        peak, llm = (
            [c for c in study.contests if c.sweep.info.experiment == name] for name in ("peak", "llm")
        )
        return "\n".join([*peak_table(peak), *llm_lines(llm)])


if __name__ == "__main__":
    print(text := report(Path(sys.argv[1] if sys.argv[1:] else "reports/study")))
    sys.exit("missed" in text)

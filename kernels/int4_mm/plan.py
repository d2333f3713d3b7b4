"""How the Triton and Helion kernels divide the work.

They compute the transpose, so that the weights are the operand that Hopper's tensor cores take from
registers, and a few tokens fill the narrow one. Each SM gets many warps, to dequantise while others multiply.
"""

from kernelscope.kernel import Config, Problem, ceil_div, next_power_of_2

from .packing import GROUP

FEWEST_GROUPS = 8  # in a share of K; with fewer, adding the shares costs more than it gains


def candidates(problem: Problem) -> list[Config]:
    """A tile has `columns` of `tokens`, and `splits` programs share its K."""
    (m, k, n), target = problem.shape, problem.target
    tokens = min(64, max(16, next_power_of_2(m)))
    configs = []
    for columns, warps, per_sm in ((128, 4, 3), (64, 4, 4), (128, 8, 2), (256, 8, 1)):
        tiles = ceil_div(m, tokens) * ceil_div(n, columns)
        splits = max(1, min(per_sm * target.sm_count // tiles, k // (FEWEST_GROUPS * GROUP)))
        stage_bytes = GROUP * (columns // 2 + 2 * tokens) + 4 * columns
        stages = max(2, min(5, target.shared_memory_bytes // (per_sm * stage_bytes)))
        configs.append(
            {"tokens": tokens, "columns": columns, "warps": warps, "stages": stages, "splits": splits}
        )
    return configs

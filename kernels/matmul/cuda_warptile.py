"""Step 7 of the ladder: launches warptile.cu, the fastest in IEEE fp32."""

from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.cuda import CudaFunction, macros

from .op import ADDMM, BMM, has_contiguous_lines, is_transposed, unbatched
from .tiling import fills_gpu, is_aligned, layout, tile_count

multiply = CudaFunction(__file__, "warptile.cu", "matmul_warptile")

KEYS = ("tile_m", "tile_n", "tile_k", "stages", "thread_m", "thread_n", "threads", "blocks_per_sm")
LAYOUTS = [
    (64, 128, 32, 2, 8, 8, 128, 3),
    (128, 128, 32, 2, 8, 8, 256, 2),
    (64, 256, 32, 2, 8, 8, 256, 2),
    (32, 256, 32, 2, 8, 8, 128, 3),
    (128, 128, 32, 2, 16, 8, 128, 2),
    (64, 64, 16, 3, 8, 4, 128, 4),
]


def candidates(problem: Problem) -> list[Config]:
    *larger, smallest = (dict(zip(KEYS, sizes, strict=True)) for sizes in LAYOUTS)
    if layout(problem) == "nt":  # both operands arrive a word at a time, and a square tile takes the fewest
        larger.sort(key=lambda config: config["tile_m"] != config["tile_n"])
    return [config for config in larger if fills_gpu(problem, config["tile_m"], config["tile_n"])] + [
        smallest
    ]


@kernel(BMM, candidates, has_contiguous_lines)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    a_rows, b_rows = (x.mT if is_transposed(x) else x for x in (a, b))
    strides = (*a_rows.stride()[:2], *b_rows.stride()[:2])
    lengths = (a_rows.size(2), b_rows.size(2), c.size(2))
    settings = config | {"a_transposed": is_transposed(a), "b_transposed": is_transposed(b)}
    settings |= {"aligned": all(is_aligned(problem, size) for size in strides + lengths)}
    padded_lines = config["tile_m"] + config["tile_n"] + 8
    multiply(
        *(a, b, c, 0 if bias is None else bias, *problem.shape[1:], *strides),
        grid=tile_count(problem, config["tile_m"], config["tile_n"]),
        block=config["threads"],
        shared_bytes=config["stages"] * config["tile_k"] * padded_lines * problem.itemsize,
        defines=macros(problem, settings | {"has_bias": bias is not None}),
    )


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)

"""The fastest CUDA matmul that the dtype, the shape and the GPU allow."""

from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel

from . import cuda_wgmma_persistent, cuda_wgmma_split
from .cuda_tensor_core import bmm as tensor_core
from .cuda_warptile import bmm as warptile
from .op import ADDMM, BMM, has_contiguous_lines, unbatched
from .sm90_costs import fastest
from .sm90_operands import can_run as can_run_wgmma
from .sm90_tiling import Tiling

ALGORITHMS = {
    "warptile": warptile,
    "tensor_core": tensor_core,
    "wgmma_persistent": cuda_wgmma_persistent.bmm,
    "wgmma_split": cuda_wgmma_split.bmm,
}


def candidates(problem: Problem) -> list[Config]:
    def of(name: str) -> list[Config]:
        return [{"algorithm": name} | config for config in ALGORITHMS[name].candidates(problem)]

    if problem.precision.name == "fp32":
        return of("warptile")
    if not can_run_wgmma(problem):
        return of("tensor_core")
    both = {Tiling.of(problem, config): config for config in of("wgmma_persistent") + of("wgmma_split")}
    return [both[tiling] for tiling in fastest(both)]


@kernel(BMM, candidates, has_contiguous_lines)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    settings = dict(config)
    algorithm = ALGORITHMS[settings.pop("algorithm")]
    a, b = (x if algorithm.reads_in_place(x) else x.contiguous() for x in (a, b))
    algorithm.launch(a, b, c, problem, settings, bias)


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)

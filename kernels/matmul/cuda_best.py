"""The fastest CUDA matmul that the dtype, the shape and the card allow."""

from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel

from .cuda_tensor_core import bmm as tensor_core
from .cuda_warptile import bmm as warptile
from .cuda_wgmma_persistent import bmm as wgmma_persistent
from .cuda_wgmma_split import bmm as wgmma_split
from .op import ADDMM, BMM, unbatched
from .sm90_operands import can_run as can_run_wgmma
from .tiling import fills_card

ALGORITHMS = {
    "warptile": warptile,
    "tensor_core": tensor_core,
    "wgmma_persistent": wgmma_persistent,
    "wgmma_split": wgmma_split,
}


def candidates(problem: Problem) -> list[Config]:
    if problem.precision.name == "fp32":
        name = "warptile"
    elif not can_run_wgmma(problem):
        name = "tensor_core"
    else:
        name = "wgmma_persistent" if fills_card(problem, 128, 128) else "wgmma_split"
    return [{"algorithm": name} | config for config in ALGORITHMS[name].candidates(problem)]


@kernel(BMM, candidates)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    settings = dict(config)
    ALGORITHMS[settings.pop("algorithm")].launch(a, b, c, problem, settings, bias)


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)

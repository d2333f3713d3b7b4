"""The fastest CUDA matmul that the dtype, the shape and the GPU allow."""

from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel

from . import cuda_wgmma_deep_split, cuda_wgmma_persistent, cuda_wgmma_split
from .cuda_tensor_core import bmm as tensor_core
from .cuda_warptile import bmm as warptile
from .op import ADDMM, BMM, has_contiguous_lines, unbatched
from .sm90_costs import fastest
from .sm90_operands import can_run as can_run_wgmma

ON_HOPPER = {
    "wgmma_persistent": cuda_wgmma_persistent,
    "wgmma_split": cuda_wgmma_split,
    "wgmma_deep_split": cuda_wgmma_deep_split,
}
ALGORITHMS = {"warptile": warptile, "tensor_core": tensor_core} | {
    name: module.bmm for name, module in ON_HOPPER.items()
}


def candidates(problem: Problem) -> list[Config]:
    def of(name: str) -> list[Config]:
        return [{"algorithm": name} | config for config in ALGORITHMS[name].candidates(problem)]

    if problem.precision.name == "fp32":
        return of("warptile")
    if not can_run_wgmma(problem):
        return of("tensor_core")
    names = {tiling: name for name, module in ON_HOPPER.items() for tiling in module.tilings(problem)}
    return [{"algorithm": names[t]} | ON_HOPPER[names[t]].configured(t) for t in fastest(names)]


@kernel(BMM, candidates, has_contiguous_lines)
def bmm(
    a: Tensor, b: Tensor, c: Tensor, problem: Problem, config: Config, bias: Tensor | None = None
) -> None:
    settings = dict(config)
    algorithm = ALGORITHMS[settings.pop("algorithm")]
    a, b = (x if algorithm.reads_in_place(x) else x.contiguous() for x in (a, b))
    algorithm.launch(a, b, c, problem, settings, bias)


mm, addmm = unbatched(bmm), unbatched(bmm, ADDMM)

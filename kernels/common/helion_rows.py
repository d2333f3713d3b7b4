"""Configurations and launches for the Helion kernels that reduce along rows."""

import helion
from torch import Tensor

from kernelscope.kernel import Config, Problem
from kernelscope.toolchain.helion import run

from .row_tiles import fits_registers, tiles


def configs(problem: Problem, inputs: int) -> list[Config]:
    if fits_registers(problem.shape[-1], inputs):
        unrolled = [None] if problem.shape[-1] > 1 else []  # Helion sees no reduction in a width of 1
        return [
            {"block_sizes": [tile.rows], "reduction_loops": unrolled, "num_warps": tile.warps}
            for tile in tiles(problem, inputs)
        ]
    return [
        {"block_sizes": [tile.rows, tile.columns, tile.columns], "num_warps": tile.warps}
        for tile in tiles(problem, inputs)
    ]


def launch(resident: helion.Kernel, streaming: helion.Kernel, *tensors: Tensor, config: Config) -> None:
    width = tensors[0].shape[-1]
    function = resident if fits_registers(width, inputs=len(tensors) - 1) else streaming
    run(function, config, *(tensor.view(-1, width) for tensor in tensors))

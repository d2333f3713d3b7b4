"""Configurations and launches for the Helion kernels that reduce along rows."""

import math
from typing import Any, NamedTuple

import helion
import helion.language as hl
from torch import Tensor

from kernelscope.kernel import Config, Problem, ceil_div, next_power_of_2
from kernelscope.toolchain.helion import run

from .pieces import aligned_span, empty_partials, poll_limit
from .row_tiles import fits_registers, piece_configs, realigned_tiles, staged_tiles, tiles

WORTH_STAGING = 8  # programs; the rows that fill none take a second kernel


class RowKernels(NamedTuple):
    """An op's kernels. Each takes its rows, then its own arguments, and then those named here."""

    resident: helion.Kernel
    realigned: helion.Kernel  # flat rows; their width, and the places that a program has for each
    staged: helion.Kernel  # flat rows that fill whole programs; their width, and a tile's columns and rows
    in_pieces: helion.Kernel  # flat rows; the partials, the width, the piece and the most polls
    streaming: helion.Kernel
    partial_size: int


def read_partials(partials: Tensor, row: int) -> Tensor:
    """Each kernel has its own loop around this, since Helion traces a helper without its control flow."""
    return hl.atomic_add(partials, [row, slice(None), slice(None)], 0.0)


def candidates(problem: Problem, inputs: int, is_lean: bool = False) -> list[Config]:
    realigned = [
        {"block_sizes": [tile.rows], "num_warps": tile.warps, "places": tile.columns}
        for tile in realigned_tiles(problem, inputs)
    ]
    staged = [
        {"staged_rows": tile.rows, "num_warps": tile.warps}
        for tile in staged_tiles(problem)
        if math.prod(problem.shape[:-1]) >= WORTH_STAGING * tile.rows
    ]
    return piece_configs(problem, inputs, is_lean) + staged + realigned + _plain_configs(problem, inputs)


def _plain_configs(problem: Problem, inputs: int) -> list[Config]:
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


def launch(kernels: RowKernels, tensors: list[Tensor], *own: Any, config: Config) -> None:
    """`tensors` are the inputs that have rows, and then the result."""
    x, width, settings = tensors[0], tensors[0].shape[-1], dict(config)
    flat = [tensor.view(-1) for tensor in tensors]
    if "piece" in config:
        launch_pieces(kernels.in_pieces, x, *flat, *own, partial_size=kernels.partial_size, config=config)
    elif rows := settings.pop("staged_rows", None):
        whole = x.numel() - x.numel() % (rows * width)
        tile = next_power_of_2(width), rows
        run(kernels.staged, settings, *(tensor[:whole] for tensor in flat), *own, width, *tile)
        if whole < x.numel():
            rest = [tensor[whole:].view(-1, width) for tensor in flat]
            run(kernels.resident, {"block_sizes": [4], "reduction_loops": [None]}, *rest, *own)
    elif places := settings.pop("places", None):
        run(kernels.realigned, settings, *flat, *own, width, places)
    else:
        function = kernels.resident if fits_registers(width, inputs=len(tensors) - 1) else kernels.streaming
        run(function, config, *(tensor.view(-1, width) for tensor in tensors), *own)


def launch_pieces(
    function: helion.Kernel, x: Tensor, *arguments: Any, partial_size: int, config: Config
) -> None:
    rows, width, piece = math.prod(x.shape[:-1]), x.shape[-1], config["piece"]
    pieces = ceil_div(aligned_span(width, x.itemsize), piece)
    partials = empty_partials(x, rows, pieces, partial_size).squeeze(2)
    settings = {"num_warps": config["num_warps"]}
    run(function, settings, *arguments, partials, width, piece, poll_limit(x, config))

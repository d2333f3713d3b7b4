"""Cross entropy and its gradient, softmax(x) - one_hot(target). Both follow from a row's maximum and sum.

A vocabulary is too wide for one program's registers, so several hold a piece each; see common/pieces.py.
"""

import math

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel
from kernelscope.toolchain.helion import run

from ..common.helion_packs import (
    first_place,
    is_in_body,
    load_singly,
    locate_ends,
    pack_of,
    places_of,
    rounded_down,
    row_start,
    store_packs,
    store_singly,
)
from ..common.helion_rows import launch_pieces, read_partials
from ..common.row_tiles import piece_configs, tiles
from ..softmax.helion_online import exp, merged_partials, weigh_piece
from .op import CROSS_ENTROPY


def gradient(probabilities: Tensor, is_target: Tensor, ignored: Tensor) -> Tensor:
    return torch.where(ignored, 0.0, torch.where(is_target, probabilities - 1, probabilities))


def merged(peak: Tensor, total: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """One step of the online softmax, along the last dimension."""
    new_peak = torch.maximum(peak, values.amax(-1))
    return new_peak, total * exp(peak - new_peak) + exp(values - new_peak.unsqueeze(-1)).sum(-1)


def write_singly(
    logits: Tensor, d_logits: Tensor, start: Tensor, column: Tensor, inside: Tensor,
    target: Tensor, ignored: Tensor, top: Tensor, total: Tensor,
) -> None:  # fmt: skip
    probabilities = exp(load_singly(logits, start + column, inside) - top) / total
    store_singly(d_logits, start + column, gradient(probabilities, column == target, ignored), inside)


@helion.kernel
def cross_entropy_in_pieces(
    logits: Tensor, targets: Tensor, losses: Tensor, d_logits: Tensor, ignore_index: hl.constexpr,
    partials: Tensor, classes: hl.constexpr, piece: hl.constexpr, max_polls: hl.constexpr,
) -> None:  # fmt: skip
    """The row stays in the registers of several programs: memory sees one read and one write.

    Helion caps registers only in a persistent kernel. So the programs do no more than a softmax, and leave
    out the target's pack. The first one writes that, with the row's ends.
    """
    for own, row in hl.grid([partials.size(1), partials.size(0)]):
        wanted = targets[row]
        weights, peak = weigh_piece(logits, partials, row, classes, own, piece)
        seen, polls = read_partials(partials, row), hl.zeros([], dtype=torch.int32)
        while seen.sum(1).sum(0).isnan() & (polls < max_polls):
            seen, polls = read_partials(partials, row), polls + 1
        if polls == max_polls:
            for turn in range(1, partials.size(1) + 1):  # its own comes last, so as to stay in the registers
                index = (own + turn) % partials.size(1)
                weights, peak = weigh_piece(logits, partials, row, classes, index, piece)
            seen = read_partials(partials, row)
        top, total = merged_partials(seen)

        ignored, is_class = wanted == ignore_index, (wanted >= 0) & (wanted < classes)
        target = torch.where(is_class, wanted, 0).to(torch.int32)
        total = torch.where(is_class, total, math.nan)
        start, place, pack = row_start(row, classes), places_of(own, piece), pack_of(logits)
        first = first_place(logits, start)
        target_pack = rounded_down(first + target, pack)
        elsewhere = (place < target_pack) | (place >= target_pack + pack)
        body = torch.where(ignored, 0.0, weights * (exp(peak - top) / total))
        store_packs(d_logits, start, place, body, is_in_body(d_logits, start, classes, place) & elsewhere)
        if own == 0:
            losses[row] = torch.where(ignored, 0.0, top - logits[start + target].float() + total.log())
            near = target_pack + hl.arange(pack)
            in_body = is_in_body(d_logits, start, classes, near)
            write_singly(logits, d_logits, start, near - first, in_body, target, ignored, top, total)
            if classes % pack != 0:
                column, inside = locate_ends(d_logits, start, classes)
                write_singly(logits, d_logits, start, column, inside, target, ignored, top, total)


@helion.kernel
def cross_entropy_in_two_passes(
    logits: Tensor, targets: Tensor, losses: Tensor, d_logits: Tensor, ignore_index: hl.constexpr
) -> None:
    """For narrow rows, which the second pass finds in the cache, and for those too wide to be held."""
    for rows in hl.tile(logits.size(0)):
        target = targets[rows]
        peak = hl.full([rows], -3.4028234e38, dtype=torch.float32)
        total, at_target = hl.zeros([rows], dtype=torch.float32), hl.zeros([rows], dtype=torch.float32)
        for columns in hl.tile(logits.size(1)):
            values = logits[rows, columns].float()
            peak, total = merged(peak, total, values)
            at_target += torch.where(columns.index[None, :] == target[:, None], values, 0.0).sum(dim=1)
        ignored = target == ignore_index
        total = torch.where((target >= 0) & (target < logits.size(1)), total, math.nan)
        losses[rows] = torch.where(ignored, 0.0, peak - at_target + total.log())
        for columns in hl.tile(logits.size(1)):
            probabilities = exp(logits[rows, columns].float() - peak[:, None]) * (1 / total[:, None])
            is_target = columns.index[None, :] == target[:, None]
            d_logits[rows, columns] = gradient(probabilities, is_target, ignored[:, None]).to(d_logits.dtype)


def candidates(problem: Problem) -> list[Config]:
    two_passes = [
        {"block_sizes": [tile.rows, tile.columns, tile.columns], "num_warps": tile.warps}
        for tile in tiles(problem, inputs=1)
    ]
    pieces = piece_configs(problem, inputs=1)
    with_more_warps = [config | {"num_warps": 2 * config["num_warps"]} for config in pieces]
    return pieces + [config for config in with_more_warps if config not in pieces] + two_passes


@kernel(CROSS_ENTROPY, candidates)
def cross_entropy(
    logits: Tensor, target: Tensor, out: tuple[Tensor, Tensor], problem: Problem, config: Config
) -> None:
    (losses, d_logits), ignored = out, problem.param("ignore_index")
    if "piece" not in config:
        run(cross_entropy_in_two_passes, config, logits, target, losses, d_logits, ignored)
        return
    flat = logits.view(-1), target, losses, d_logits.view(-1)
    launch_pieces(cross_entropy_in_pieces, logits, *flat, ignored, partial_size=2, config=config)

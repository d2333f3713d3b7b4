"""Cross entropy and its gradient, softmax(x) - one_hot(target). Both follow from a row's maximum and sum.

A vocabulary is too wide for one program's registers, so several hold a piece each; see common/pieces.py.
"""

import math

import helion
import helion.language as hl
import torch
from torch import Tensor

from kernelscope.kernel import VECTOR_BYTES, Config, Problem, ceil_div, kernel
from kernelscope.toolchain.helion import run

from ..common.pieces import aligned_span, empty_partials, poll_limit
from ..common.row_tiles import piece_configs, tiles
from ..softmax.helion_online import exp, read_partials
from .op import CROSS_ENTROPY


def gradient(probabilities: Tensor, is_target: Tensor, ignored: Tensor) -> Tensor:
    return torch.where(ignored, 0.0, torch.where(is_target, probabilities - 1, probabilities))


def merged(peak: Tensor, total: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """One step of the online softmax, along the last dimension."""
    new_peak = torch.maximum(peak, values.amax(-1))
    return new_peak, total * exp(peak - new_peak) + exp(values - new_peak.unsqueeze(-1)).sum(-1)


@helion.kernel
def cross_entropy_in_pieces(
    logits: Tensor,
    targets: Tensor,
    losses: Tensor,
    d_logits: Tensor,
    partials: Tensor,
    classes: hl.constexpr,
    pack: hl.constexpr,
    piece: hl.constexpr,
    max_polls: hl.constexpr,
    ignore_index: hl.constexpr,
) -> None:
    """The row stays in the registers of several programs: memory sees one read and one write.

    The logits come flat, so that the wide accesses of a ragged row can be aligned.
    """
    for places, row in hl.tile([partials.size(1) * piece, targets.size(0)], block_size=[piece, 1]):
        wanted = targets[row.begin]
        start = (hl.zeros([], dtype=torch.int64) + row.begin) * classes
        # Places count from the 16-byte boundary before the row, whose first element is at `first`.
        offsets, first = start // pack * pack + places.index, (start % pack).to(torch.int32)
        end = first + classes
        loaded = hl.load(logits, [offsets], extra_mask=places.index < (end + pack - 1) // pack * pack)
        if (first > places.begin) | (end < places.begin + piece):  # the others have no element to hide
            values = torch.where((places.index >= first) & (places.index < end), loaded.float(), -math.inf)
        else:
            values = loaded.float()
        peak = values.amax(0).clamp(min=-3.4028234e38)  # so that a masked piece gives exp(-inf), not exp(NaN)
        weights = exp(values - peak)
        hl.atomic_xchg(partials, [row.begin, places.id, slice(None)], hl.join(peak, weights.sum(0)))

        seen, polls = read_partials(partials, row), hl.zeros([], dtype=torch.int32)
        while seen.sum(1).sum(0).isnan() & (polls < max_polls):
            seen, polls = read_partials(partials, row), polls + 1
        peaks, totals = hl.split(seen)
        top = peaks.amax(0)
        total = (totals * exp(peaks - top)).sum(0)
        if polls == max_polls:  # it reduces the whole row itself, in tiles that take few registers
            top, total = peak, torch.zeros_like(peak)
            for columns in hl.tile(classes, block_size=1024):
                top, total = merged(top, total, logits[start + columns.index].float())

        ignored, is_class = wanted == ignore_index, (wanted >= 0) & (wanted < classes)
        target = torch.where(is_class, wanted, 0).to(torch.int32)
        total = torch.where(is_class, total, math.nan)
        in_body = (places.index >= (first + pack - 1) // pack * pack) & (places.index < end // pack * pack)
        body = weights * (exp(peak - top) / total)
        if ignored | ((first + target) // piece == places.id):  # most pieces hold no target
            body = gradient(body, places.index == first + target, ignored)
        hl.store(d_logits, [offsets], body.to(d_logits.dtype), extra_mask=in_body)
        if places.begin == 0:
            losses[row.begin] = torch.where(ignored, 0.0, top - logits[start + target].float() + total.log())
            if classes % pack != 0:  # the elements that share 16 bytes with another row
                lane = hl.arange(2 * pack)
                column = torch.where(lane < pack, lane, end // pack * pack - first + lane - pack)
                in_ends = torch.where(lane < pack, lane < (pack - first) % pack, column < classes)
                at_ends = hl.load(logits, [start + column], extra_mask=in_ends).float()
                ends = gradient(exp(at_ends - top) / total, column == target, ignored)
                hl.store(d_logits, [start + column], ends.to(d_logits.dtype), extra_mask=in_ends)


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
    pieces = piece_configs(problem, inputs=1, realigns=True)
    # Helion cannot cap these programs' registers, so it does better with only 32 logits for each thread.
    sizes = sorted({config["piece"] for config in pieces}) if problem.itemsize == 2 else []
    light = [{"piece": size, "num_warps": size // 1024} for size in sizes]
    return light + [config for config in pieces if config not in light] + two_passes


@kernel(CROSS_ENTROPY, candidates)
def cross_entropy(
    logits: Tensor, target: Tensor, out: tuple[Tensor, Tensor], problem: Problem, config: Config
) -> None:
    (rows, classes), (losses, d_logits), ignored = problem.shape, out, problem.param("ignore_index")
    if "piece" not in config:
        run(cross_entropy_in_two_passes, config, logits, target, losses, d_logits, ignored)
        return
    piece, max_polls = config["piece"], poll_limit(logits, config)
    partials = empty_partials(logits, rows, ceil_div(aligned_span(classes, problem.itemsize), piece), 2)
    run(
        cross_entropy_in_pieces,
        {"num_warps": config["num_warps"]},
        *(logits.view(-1), target, losses, d_logits.view(-1), partials),
        *(classes, VECTOR_BYTES // problem.itemsize, piece, max_polls, ignored),
    )

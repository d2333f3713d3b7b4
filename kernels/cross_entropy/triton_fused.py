"""Cross entropy and its gradient, softmax(x) - one_hot(target). Both follow from a row's maximum and sum.

A vocabulary is too wide for one program's registers, so several hold a piece each; see common/pieces.py.
"""

import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, Problem, ceil_div, kernel

from ..common.row_tiles import piece_configs
from ..common.triton_packs import first_place, locate_ends
from ..common.triton_pieces import launch_pieces, row_start, store_piece
from ..common.triton_rows import configs, locate
from ..softmax.triton_online import LOWEST, weigh_row
from .op import CROSS_ENTROPY

# Left alone, ptxas takes so many registers that an SM holds too few pieces.
FOR_16_BITS = [
    {"piece": 4096, "num_warps": 4, "registers": 64},
    {"piece": 8192, "num_warps": 4, "registers": 96},
    {"piece": 4096, "num_warps": 2, "registers": 128},
]


@triton.jit
def read_target(
    targets: tl.tensor, exists: tl.tensor, classes: tl.tensor, IGNORE_INDEX: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """A column that is safe to read, whether the row is ignored, and 1 for a class or NaN for no class."""
    target = tl.load(targets, exists, other=0)
    is_class = (target >= 0) & (target < classes)
    return (
        tl.where(is_class, target, 0).to(tl.int32),
        target == IGNORE_INDEX,
        tl.where(is_class, 1.0, float("nan")),
    )


@triton.jit
def gradient(probabilities: tl.tensor, is_target: tl.tensor, ignored: tl.tensor) -> tl.tensor:
    return tl.where(ignored, 0.0, tl.where(is_target, probabilities - 1, probabilities))


@triton.jit
def cross_entropy_in_pieces(
    logits: tl.tensor, targets: tl.tensor, losses: tl.tensor, d_logits: tl.tensor, partials: tl.tensor,
    CLASSES: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr, MAX_POLLS: tl.constexpr,
    IGNORE_INDEX: tl.constexpr,
) -> None:  # fmt: skip
    """The row stays in the registers of several programs: memory sees one read and one write."""
    row, own = tl.program_id(0) // PIECES, tl.program_id(0) % PIECES
    partials += 2 * PIECES * row
    target, ignored, validity = read_target(targets + row, True, CLASSES, IGNORE_INDEX)
    weights, peak, top, total = weigh_row(logits, partials, own, CLASSES, PIECES, COLUMNS, MAX_POLLS)
    total *= validity

    start = row_start(CLASSES, PIECES)
    place = target + first_place(logits, start) - own * COLUMNS
    gradients = weights * (tl.exp(peak - top) / total)
    if ignored | ((place >= 0) & (place < COLUMNS)):  # most pieces hold no target
        gradients = gradient(gradients, tl.arange(0, COLUMNS) == place, ignored)
    store_piece(d_logits, own, gradients, CLASSES, PIECES, COLUMNS)
    if own == 0:
        loss = top - tl.load(logits + start + target).to(tl.float32) + tl.log(total)
        tl.store(losses + row, tl.where(ignored, 0.0, loss))
        if CLASSES * logits.dtype.element_ty.primitive_bitwidth % 128:
            column, inside = locate_ends(d_logits, start, CLASSES)
            at_ends = tl.exp(tl.load(logits + start + column, inside).to(tl.float32) - top) / total
            tl.store(d_logits + start + column, gradient(at_ends, column == target, ignored), inside)


@triton.jit
def cross_entropy_in_two_passes(
    logits: tl.tensor, targets: tl.tensor, losses: tl.tensor, d_logits: tl.tensor, rows: tl.tensor,
    CLASSES: tl.constexpr, IGNORE_INDEX: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """For narrow rows, which the second pass finds in the cache, and for those too wide to be held."""
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    target, ignored, validity = read_target(targets + row, row < rows, CLASSES, IGNORE_INDEX)
    peak, total = tl.full((ROWS, 1), LOWEST, tl.float32), tl.zeros((ROWS, 1), tl.float32)
    for column in range(0, CLASSES, COLUMNS):
        offsets, inside = locate(rows, CLASSES, column, ROWS, COLUMNS)
        values = tl.load(logits + offsets, inside, -float("inf")).to(tl.float32)
        new_peak = tl.maximum(peak, tl.max(values, axis=1, keep_dims=True))
        total = total * tl.exp(peak - new_peak) + tl.sum(tl.exp(values - new_peak), axis=1, keep_dims=True)
        peak = new_peak
    total *= validity

    for column in range(0, CLASSES, COLUMNS):
        offsets, inside = locate(rows, CLASSES, column, ROWS, COLUMNS)
        probabilities = tl.exp(tl.load(logits + offsets, inside).to(tl.float32) - peak) * (1 / total)
        is_target = tl.arange(0, COLUMNS)[None, :] == target - column
        tl.store(d_logits + offsets, gradient(probabilities, is_target, ignored), inside)
    loss = peak - tl.load(logits + row * CLASSES + target, row < rows).to(tl.float32) + tl.log(total)
    tl.store(losses + row, tl.where(ignored, 0.0, loss), row < rows)


def candidates(problem: Problem) -> list[Config]:
    pieces = piece_configs(problem, inputs=1)
    usable = {config["piece"] for config in pieces if problem.itemsize == 2}
    capped = [config for config in FOR_16_BITS if config["piece"] in usable]
    return capped + pieces + configs(problem, inputs=1)


@kernel(CROSS_ENTROPY, candidates)
def cross_entropy(
    logits: Tensor, target: Tensor, out: tuple[Tensor, Tensor], problem: Problem, config: Config
) -> None:
    (rows, classes), ignored = problem.shape, problem.param("ignore_index")
    if "piece" in config:
        tensors = logits, target, *out
        launch_pieces(cross_entropy_in_pieces, *tensors, partial_size=2, config=config, IGNORE_INDEX=ignored)
    else:
        grid = (ceil_div(rows, config["ROWS"]),)
        cross_entropy_in_two_passes[grid](logits, target, *out, rows, classes, ignored, **config)

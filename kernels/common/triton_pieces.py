"""The board on which Triton programs share a row; see pieces.py."""

import math

import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, ceil_div

from .pieces import PATIENCE, empty_board

MOST_REGISTERS = 168  # one more, and an SM holds 8 warps instead of 12


@triton.jit
def locate_piece(
    piece: tl.tensor, WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The offsets of a piece of this program's row, and which of them exist."""
    column = piece * COLUMNS + tl.arange(0, COLUMNS)
    inside = column < WIDTH if WIDTH % COLUMNS else tl.full((COLUMNS,), True, tl.int1)
    return (tl.program_id(0) // PIECES).to(tl.int64) * WIDTH + column, inside


@triton.jit
def post(place: tl.tensor, value: tl.tensor) -> None:
    tl.atomic_xchg(place.to(tl.pointer_type(tl.int32)), value.to(tl.int32, bitcast=True), sem="relaxed")


@triton.jit
def read_posts(board: tl.tensor, COUNT: tl.constexpr) -> tl.tensor:
    """Padded with zeros. By an atomic, since with a load each warp might see another state of the board."""
    slots = tl.arange(0, triton.next_power_of_2(COUNT))
    return tl.where(slots < COUNT, tl.atomic_add(board + slots, 0.0, slots < COUNT, sem="relaxed"), 0.0)


@triton.jit
def await_posts(board: tl.tensor, COUNT: tl.constexpr, PATIENCE: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The posts, and whether patience ran out."""
    posts, polls = read_posts(board, COUNT), 0
    while (tl.sum((posts != posts).to(tl.int32)) > 0) & (polls < PATIENCE):
        posts, polls = read_posts(board, COUNT), polls + 1
    return posts, polls == PATIENCE


def launch_pieces(function: triton.JITFunction, *tensors: Tensor, post_size: int, config: Config) -> None:
    rows, width, columns = math.prod(tensors[0].shape[:-1]), tensors[0].shape[-1], config["piece"]
    pieces, patience = ceil_div(width, columns), config.get("patience", PATIENCE)
    board = empty_board(tensors[0], rows, pieces, post_size)
    options = {"num_warps": config["num_warps"], "maxnreg": min(MOST_REGISTERS, 2048 // config["num_warps"])}
    function[(rows * pieces,)](*tensors, board, width, pieces, columns, patience, **options)

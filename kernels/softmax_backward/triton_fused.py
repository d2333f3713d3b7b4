import triton
import triton.language as tl
from torch import Tensor

from kernelscope.kernel import Config, Problem, kernel

from ..common.row_tiles import piece_configs
from ..common.triton_pieces import await_posts, launch_pieces, locate_piece, post, read_posts
from ..common.triton_rows import configs, launch, locate
from .op import SOFTMAX_BACKWARD


@triton.jit
def backward_resident(
    dy: tl.tensor,
    y: tl.tensor,
    dx: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Whole rows stay in registers: memory sees each byte once."""
    offsets, inside = locate(rows, width, 0, ROWS, COLUMNS)
    gradient = tl.load(dy + offsets, inside, other=0).to(tl.float32)
    weight = tl.load(y + offsets, inside, other=0).to(tl.float32)
    dot = tl.sum(weight * gradient, axis=1, keep_dims=True)
    tl.store(dx + offsets, weight * (gradient - dot), inside)


@triton.jit
def multiply_piece(
    dy: tl.tensor, y: tl.tensor, board: tl.tensor, piece: tl.tensor,
    WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:  # fmt: skip
    """Posts the piece's dot product."""
    offsets, inside = locate_piece(piece, WIDTH, PIECES, COLUMNS)
    gradient, weight = tl.load(dy + offsets, inside, other=0), tl.load(y + offsets, inside, other=0)
    post(board + piece, tl.sum(gradient.to(tl.float32) * weight.to(tl.float32)))
    return gradient, weight


@triton.jit
def backward_in_pieces(
    dy: tl.tensor, y: tl.tensor, dx: tl.tensor, board: tl.tensor,
    WIDTH: tl.constexpr, PIECES: tl.constexpr, COLUMNS: tl.constexpr, PATIENCE: tl.constexpr,
) -> None:  # fmt: skip
    """The rows stay in the registers of several programs."""
    own = tl.program_id(0) % PIECES
    board += tl.program_id(0) - own
    gradient, weight = multiply_piece(dy, y, board, own, WIDTH, PIECES, COLUMNS)
    dots, gave_up = await_posts(board, PIECES, PATIENCE)
    if gave_up:
        for turn in range(1, PIECES + 1):  # its own comes last, so as to stay in the registers
            gradient, weight = multiply_piece(dy, y, board, (own + turn) % PIECES, WIDTH, PIECES, COLUMNS)
        dots = read_posts(board, PIECES)

    offsets, inside = locate_piece(own, WIDTH, PIECES, COLUMNS)
    tl.store(dx + offsets, weight.to(tl.float32) * (gradient.to(tl.float32) - tl.sum(dots)), inside)


@triton.jit
def backward_streaming(
    dy: tl.tensor,
    y: tl.tensor,
    dx: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """One pass finds the dot product. The second runs backwards, to hit L2."""
    products = tl.zeros((ROWS, COLUMNS), tl.float32)
    for column in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, column, ROWS, COLUMNS)
        gradient = tl.load(dy + offsets, inside, other=0, eviction_policy="evict_last").to(tl.float32)
        products += gradient * tl.load(y + offsets, inside, other=0, eviction_policy="evict_last").to(
            tl.float32
        )
    dot = tl.sum(products, axis=1, keep_dims=True)

    last_column = (width - 1) // COLUMNS * COLUMNS
    for back in range(0, width, COLUMNS):
        offsets, inside = locate(rows, width, last_column - back, ROWS, COLUMNS)
        gradient = tl.load(dy + offsets, inside, eviction_policy="evict_first").to(tl.float32)
        weight = tl.load(y + offsets, inside, eviction_policy="evict_first").to(tl.float32)
        tl.store(dx + offsets, weight * (gradient - dot), inside, eviction_policy="evict_first")


def candidates(problem: Problem) -> list[Config]:
    return piece_configs(problem, inputs=2) + configs(problem, inputs=2)


@kernel(SOFTMAX_BACKWARD, candidates)
def softmax_backward(dy: Tensor, y: Tensor, dx: Tensor, problem: Problem, config: Config) -> None:
    if "piece" in config:
        launch_pieces(backward_in_pieces, dy, y, dx, post_size=1, config=config)
    else:
        launch(backward_resident, backward_streaming, dy, y, dx, config=config)

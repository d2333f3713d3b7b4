"""A row too wide for one block's registers is cut into pieces, each held by a block of its own.

Each block posts what it found in its piece on a board in global memory, and polls the board for the others'
posts. Memory still sees every byte once. No GPU promises that the blocks run at the same time, so a block
whose patience runs out reduces the other pieces itself. The result is the same, and no schedule can deadlock.
"""

import math

import torch
from torch import Tensor

from kernelscope.kernel import Problem

MOST_PIECES = 32  # a warp reads the whole board at once
FEW_PIECES = 16  # more wait noticeably longer for each other
PATIENCE = 256  # polls; far longer than a block lives


def most_pieces(problem: Problem) -> int:
    """Each SM holds at least one block, so this many can run at the same time."""
    return min(MOST_PIECES, problem.target.sm_count)


def empty_board(like: Tensor, *shape: int) -> Tensor:
    """NaN stands for a missing post."""
    return like.new_full(shape, math.nan, dtype=torch.float32)

"""Tensors between guard bands, so that stray reads spoil the result and stray writes are seen."""

import math

import torch
from torch import Tensor

from kernelscope.op import Shape

GUARD_BYTES = 1 << 16
BLOCK_BYTES = 4096  # each has its own checksum, so moving data about changes them too
POISON = 0xFF  # NaN in every float type, and no valid bool
FENCE = 0xA5  # around the output; not POISON, which a copy from an input's guard would bring along


def poison(tensor: Tensor) -> None:
    torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage()).fill_(POISON)


class Guarded:
    def __init__(self, name: str, shape: Shape, dtype: torch.dtype, device: torch.device, guard: int) -> None:
        self.name, self.guard, self.size = name, guard, math.prod(shape) * dtype.itemsize
        padded = self.size + -self.size % BLOCK_BYTES
        self.raw = torch.empty(padded + 2 * GUARD_BYTES, dtype=torch.uint8, device=device)
        self.before, self.inside, self.after = self.raw.tensor_split([GUARD_BYTES, GUARD_BYTES + self.size])
        self.tensor = self.inside.view(dtype).view(shape)
        self.reset_guards()

    def reset_guards(self) -> None:
        self.before.fill_(self.guard)
        self.after.fill_(self.guard)

    def holds(self, tensor: Tensor) -> bool:
        return tensor.untyped_storage().data_ptr() == self.raw.data_ptr()

    def checksums(self) -> Tensor:
        return self.raw.view(torch.int64).view(-1, BLOCK_BYTES // 8).sum(1)

    def stray_write(self) -> str | None:
        marks = torch.cat([self.before, self.after]) != self.guard
        if not marks.any():
            return None
        places = marks.nonzero()
        first = int(places[0]) - GUARD_BYTES
        where = f"{-first} bytes before the start" if first < 0 else f"{first} bytes past the end"
        return f"wrote outside {self.name}: {len(places):,} bytes changed, from {where} on"

    def change_since(self, checksums: Tensor) -> str | None:
        changed = self.checksums() != checksums
        if not changed.any():
            return None
        blocks = changed.nonzero()
        first = (int(blocks[0]) * BLOCK_BYTES - GUARD_BYTES) // self.tensor.itemsize
        amount = (
            f"{len(blocks):,} of its {math.ceil(self.size / BLOCK_BYTES):,} blocks of {BLOCK_BYTES} bytes"
        )
        return self.stray_write() or f"changed its input {self.name}: {amount}, from element {first:,} on"

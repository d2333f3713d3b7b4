"""Tensors between guard bands, so that stray reads spoil the result and stray writes are seen."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

import torch
from torch import Tensor

from kernelscope.signature import TensorSpec

GUARD_BYTES = 1 << 16
BLOCK_BYTES = 4096  # each has its own checksum, so moving data about changes them too
POISON = 0xFF  # NaN in every float type, and no valid bool
FENCE = 0xA5  # around an output; not POISON, which a copy from an input's guard would bring along


def distinct(tensor: Tensor) -> Tensor:
    """Without the repeats of an expanded dimension, so that it can be written to."""
    for dim, stride in enumerate(tensor.stride()):
        if stride == 0 and tensor.shape[dim] > 1:
            tensor = tensor.narrow(dim, 0, 1)
    return tensor


def overwrite(tensor: Tensor, source: Tensor) -> None:
    target = distinct(tensor.detach())
    target.copy_(source.detach()[tuple(map(slice, target.shape))])


def poison(storage: torch.UntypedStorage) -> None:
    torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage).fill_(POISON)


class Guarded:
    """One storage, and the tensors in it. What lies between their elements is poison."""

    def __init__(self, specs: Sequence[TensorSpec], device: torch.device, is_output: bool) -> None:
        self.name = "the output" if specs[0].name == "out" else " or ".join(spec.name for spec in specs)
        self.guard, self.itemsize = FENCE if is_output else POISON, specs[0].dtype.itemsize
        self.size = max(spec.storage_bytes for spec in specs)
        self.has_gaps = len(specs) > 1 or specs[0].nbytes != self.size
        padded = self.size + -self.size % BLOCK_BYTES
        self.raw = torch.empty(padded + 2 * GUARD_BYTES, dtype=torch.uint8, device=specs[0].device or device)
        self.before, self.inside, self.after = self.raw.tensor_split([GUARD_BYTES, GUARD_BYTES + self.size])
        # An input's storage starts after the guard band, so that its offset is the declared one.
        start = 0 if is_output else GUARD_BYTES
        storage = self.raw.untyped_storage()[start:]
        self.tensors = {
            spec.name: self.raw.new_empty(0, dtype=spec.dtype).set_(
                storage, spec.offset + (GUARD_BYTES - start) // spec.dtype.itemsize, spec.shape, spec.stride
            )
            for spec in specs
        }
        self.reset_guards()

    def reset_guards(self) -> None:
        self.before.fill_(self.guard)
        self.after.fill_(self.guard)
        if self.has_gaps:
            self.inside.fill_(POISON)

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
        first = (int(blocks[0]) * BLOCK_BYTES - GUARD_BYTES) // self.itemsize
        amount = (
            f"{len(blocks):,} of its {math.ceil(self.size / BLOCK_BYTES):,} blocks of {BLOCK_BYTES} bytes"
        )
        return self.stray_write() or f"changed its input {self.name}: {amount}, from element {first:,} on"


def guarded(specs: Iterable[TensorSpec], device: torch.device, are_outputs: bool = False) -> list[Guarded]:
    by_storage: dict[str, list[TensorSpec]] = {}
    for spec in specs:
        by_storage.setdefault(spec.storage or spec.name, []).append(spec)
    return [Guarded(sharing, device, are_outputs) for sharing in by_storage.values()]


class SpentOutputs:
    """Holds the memory of checked results, or the allocator would hand a right answer to the next call."""

    def __init__(self) -> None:
        self._storages: dict[int, torch.UntypedStorage] = {}

    def add(self, tensors: Iterable[Tensor]) -> None:
        held = (x for x in tensors if not x._is_zerotensor())  # autograd's zeros have no memory
        self._storages |= {id(storage): storage for storage in map(Tensor.untyped_storage, held)}

    def release(self) -> None:
        """Poisons what no tensor uses any more. The rest may be an input, or a weight of the caller's."""
        for key, storage in list(self._storages.items()):
            if torch._C._storage_Use_Count(storage._cdata) == 1:
                if storage.resizable():  # otherwise it only borrows its memory, as from NumPy
                    with suppress(RuntimeError):  # torch.compile's CUDA graphs take their outputs back
                        poison(storage)
                del self._storages[key]

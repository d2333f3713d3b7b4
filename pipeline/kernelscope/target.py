"""The card that a kernel is configured and compiled for, which need not be present."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache

import torch

from kernelscope.hardware import config_name


@dataclass(frozen=True)
class Target:
    gpu: str
    capability: tuple[int, int]
    sm_count: int
    shared_memory_bytes: int

    @property
    def is_hopper(self) -> bool:
        return self.capability == (9, 0)

    @property
    def has_clusters(self) -> bool:
        """Thread block clusters and the tensor memory accelerator (TMA) came together."""
        return self.capability >= (9, 0)

    @property
    def arch(self) -> str:
        major, minor = self.capability
        return f"sm_{major}{minor}{'a' if self.is_hopper else ''}"


# For compiling without the card. Figures from NVIDIA's CUDA programming guide and data sheets.
ARCHITECTURES = {
    target.arch: target
    for target in (
        Target("a100", (8, 0), 108, 163 << 10),
        Target("rtx_3060", (8, 6), 28, 99 << 10),
        Target("rtx_4090", (8, 9), 128, 99 << 10),
        Target("h100", (9, 0), 132, 227 << 10),
        Target("b200", (10, 0), 148, 227 << 10),
        Target("rtx_5090", (12, 0), 170, 99 << 10),
    )
}
_assumed: ContextVar[Target] = ContextVar("assumed_target", default=ARCHITECTURES["sm_90a"])


def target_of(device: torch.device) -> Target:
    return _card(device) if device.type == "cuda" else assumed_target()


def assumed_target() -> Target:
    return _assumed.get()


@contextmanager
def assuming(target: Target) -> Iterator[None]:
    """Within this, tensors that are on no GPU are treated as bound for `target`."""
    token = _assumed.set(target)
    try:
        yield
    finally:
        _assumed.reset(token)


@cache
def _card(device: torch.device) -> Target:
    card = torch.cuda.get_device_properties(device)
    capability = (card.major, card.minor)
    shared_memory = card.shared_memory_per_block_optin  # type: ignore[attr-defined]
    return Target(config_name(card.name), capability, card.multi_processor_count, shared_memory)

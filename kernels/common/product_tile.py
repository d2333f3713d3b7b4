"""What one Triton or Helion program takes of a matrix product [M, K] @ [K, N]."""

from typing import NamedTuple


class Tile(NamedTuple):
    m: int
    n: int
    k_bytes: int
    warps: int
    stages: int

    @property
    def stage_bytes(self) -> int:
        return (self.m + self.n) * self.k_bytes

    @property
    def strip(self) -> int:
        """Triton's tensors have powers of two as sides, so a tile 160 wide is 128 and a strip of 32."""
        return (self.n & -self.n) % self.n

"""How a wgmma kernel divides a product: its tiles, their clusters, and the shared memory that they take."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import product

from kernelscope.kernel import Config, Problem, ceil_div

from .tiling import is_aligned, layout

SLAB_ROWS, WARPGROUP = 64, 128
ROW_BYTES, BARRIER_BYTES = 128, 8
BOX_COLUMNS = 64  # of an operand in which K is not contiguous
MOST_STAGES = 16
THIN = 512  # rows or columns of C, so few that the large operand comes straight from DRAM
CONSUMERS = {64: 1, 128: 2, 192: 3, 256: 2}  # by the tile's height
# By the consumers, what each thread can spare for results, in the persistent kernel and in the split one.
FREE_REGISTERS, SPLIT_FREE_REGISTERS = {1: 192, 2: 192, 3: 128}, {1: 192, 2: 128, 3: 96}
# By its size, the share of the SMs that clusters can fill. Each lies within one group of SMs.
CLUSTER_OCCUPANCY = {1: 1, 2: 1, 3: 0.89, 4: 0.91, 5: 0.84, 6: 0.78, 7: 0.8, 8: 0.91}


@dataclass(frozen=True)
class Tiling:
    """With `swapped` the kernel computes C.T = B.T @ A.T, and everything here is about that product."""

    problem: Problem
    tile_n: int
    tile_m: int = 128
    swapped: bool = False
    cluster: int = 1  # blocks above one another, which share their loads of B
    cluster_n: int = 1  # blocks side by side, which share those of A
    splits: int = 0  # blocks of a cluster that share a tile's K; 0 for the other kernels
    shares: int = 1  # of K, each with blocks of its own, in the deep split

    @classmethod
    def of(cls, problem: Problem, config: Config) -> "Tiling":
        return cls(
            problem, **{field.name: config[field.name] for field in fields(cls) if field.name in config}
        )

    @cached_property
    def sizes(self) -> tuple[int, int]:
        _, m, _, n = self.problem.shape
        return (n, m) if self.swapped else (m, n)

    @cached_property
    def has_k_contiguous(self) -> tuple[bool, bool]:
        """Of A and of B. The launcher transposes a tf32 operand that has not."""
        is_tf32, letters = self.problem.precision.name == "tf32", layout(self.problem)
        a, b = is_tf32 or letters[0] == "n", is_tf32 or letters[1] == "t"
        return (b, a) if self.swapped else (a, b)

    @property
    def is_narrow(self) -> bool:
        """Whether C is THIN in its columns, which makes A the large operand."""
        m, n = self.sizes
        return n <= min(m, THIN)

    @property
    def consumers(self) -> int:
        return CONSUMERS[self.tile_m]

    @property
    def accumulators(self) -> int:
        """Of each of their threads."""
        return self.tile_m * self.tile_n // (self.consumers * WARPGROUP)

    @property
    def free_registers(self) -> int:
        return (SPLIT_FREE_REGISTERS if self.splits else FREE_REGISTERS)[self.consumers]

    @property
    def overlaps_stores(self) -> bool:
        """A tile's results then wait in registers, in 16 bits, while the next tile's products begin."""
        return (
            self.waves > 1 and self.problem.itemsize == 2 and 1.5 * self.accumulators <= self.free_registers
        )

    @property
    def tile_k(self) -> int:
        """The TMA is slow to fill a box's rows with zeros, so where those lie along K, there are no more."""
        whole = ROW_BYTES // self.problem.itemsize
        return whole if any(self.has_k_contiguous) else min(whole, ceil_div(self.problem.shape[2], 16) * 16)

    @property
    def steps(self) -> int:
        return ceil_div(self.problem.shape[2], self.tile_k)

    @property
    def blocks_per_cluster(self) -> int:
        return self.splits or self.cluster * self.cluster_n

    @cached_property
    def clusters(self) -> int:
        """If each took a single tile for each of its blocks."""
        (m, n), batch = self.sizes, self.problem.shape[0]
        return batch * ceil_div(m, self.cluster * self.tile_m) * ceil_div(n, self.cluster_n * self.tile_n)

    @property
    def tiles(self) -> int:
        return self.clusters * self.cluster * self.cluster_n

    @cached_property
    def resident_clusters(self) -> int:
        size = self.blocks_per_cluster
        return max(1, int(self.problem.target.sm_count * CLUSTER_OCCUPANCY[size] + 0.5) // size)

    @property
    def resident_blocks(self) -> int:
        return min(self.clusters * self.shares, self.resident_clusters) * self.blocks_per_cluster

    @property
    def waves(self) -> int:
        return ceil_div(self.clusters * self.shares, self.resident_clusters)

    @property
    def rows_of_b(self) -> int:
        """In a stage."""
        return self.tile_n if self.has_k_contiguous[1] else ceil_div(self.tile_n, BOX_COLUMNS) * BOX_COLUMNS

    @property
    def stage_bytes(self) -> int:
        return (self.tile_m + self.rows_of_b) * ROW_BYTES

    @property
    def result_bytes(self) -> int:
        """Those of sm90_outbox.cuh's buffers, or of sm90_cluster_sum.cuh's inbox."""
        if self.splits:
            return inbox_bytes(self.consumers, self.accumulators, self.splits)
        if self.shares > 1:
            return 0
        return self.consumers * 2 * (32 if self.swapped else SLAB_ROWS) * ROW_BYTES

    def shared_bytes(self, stages: int) -> int:
        buffers, barriers = stages * self.stage_bytes, ring_bytes(stages)
        return barriers + (max(buffers, self.result_bytes) if self.splits else buffers + self.result_bytes)

    @cached_property
    def most_stages(self) -> int:
        room = self.problem.target.shared_memory_bytes - ring_bytes(MOST_STAGES)
        room -= 0 if self.splits else self.result_bytes
        return min(MOST_STAGES, room // self.stage_bytes)


def ring_bytes(stages: int) -> int:
    """Of the barriers: two for each stage, and one for an inbox."""
    return 2 * (stages + 1) * BARRIER_BYTES


def inbox_bytes(consumers: int, accumulators: int, splits: int) -> int:
    return splits * ceil_div(accumulators // 4, splits) * consumers * WARPGROUP * 16


def snug_tiles(problem: Problem) -> Iterator[Tiling]:
    """Those that no smaller tile could replace without there being more tiles."""
    _, _, _, n = problem.shape
    can_swap = problem.itemsize == 2 and is_aligned(problem, n) and layout(problem)[0] == "n"
    for swapped, height in product((False, True)[: 1 + can_swap], CONSUMERS):
        rows, columns = Tiling(problem, 0, swapped=swapped).sizes
        if height >= rows + SLAB_ROWS:
            continue
        # An instruction's registers must fit those of the launch.
        widest = 192 if CONSUMERS[height] == 3 else 256
        widths = range(8, widest + 1, 8) if swapped else range(BOX_COLUMNS, widest + 1, 16)
        for width in widths:
            is_snug = width == widths[0] or ceil_div(columns, width - widths.step) > ceil_div(columns, width)
            if is_snug or (width % BOX_COLUMNS == 0 and width < columns + BOX_COLUMNS and not swapped):
                yield Tiling(problem, width, height, swapped)

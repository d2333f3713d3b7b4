// A team of threads works on one row: part of a warp, a block, or on Hopper a cluster of blocks.
// The launcher defines TEAM, THREADS (per block), PACK (elements per access) and PACKS (per thread).
#pragma once
#include "pack.cuh"

constexpr int CLUSTER = TEAM > THREADS ? TEAM / THREADS : 1;
constexpr int TEAM_STRIDE = TEAM * PACK;  // the columns that a team covers with one access each
static_assert((TEAM & (TEAM - 1)) == 0 && THREADS % WARP == 0, "teams must tile warps and blocks");

#if TEAM > THREADS
#define ROW_KERNEL extern "C" __global__ void __launch_bounds__(THREADS) __cluster_dims__(CLUSTER, 1, 1)
#else
#define ROW_KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#endif

// This thread's share of its row. Teams past the last row get an empty one, but still join the barriers.
struct RowShare {
  int64 start;  // the offset of this thread's first element
  int64 reach;  // how many columns lie from there to the end of the row

  __device__ RowShare(int64 rows, int64 width) {
    const int64 thread = int64(blockIdx.x) * THREADS + threadIdx.x;
    const int64 row = thread / TEAM, column = thread % TEAM * PACK;
    start = row * width + column;
    reach = row < rows ? width - column : 0;
  }
};

// A Partial has `merged(other)`, and `from_lane(mask)` to fetch another lane's by shuffling.
template <int LANES, class Partial>
__device__ Partial merge_lanes(Partial partial) {
#pragma unroll
  for (int mask = LANES / 2; mask > 0; mask /= 2) partial = partial.merged(partial.from_lane(mask));
  return partial;
}

// Every thread gets its whole team's result. Call it once per kernel: it does not reuse its slots.
template <class Partial>
__device__ Partial merge_team(Partial partial) {
  partial = merge_lanes<(TEAM < WARP ? TEAM : WARP)>(partial);

  if constexpr (TEAM > WARP) {
    constexpr int WARPS = TEAM / CLUSTER / WARP;  // of this team, in this block
    __shared__ Partial of_warp[THREADS / WARP];
    const int warp = threadIdx.x / WARP;
    if (threadIdx.x % WARP == 0) of_warp[warp] = partial;
    __syncthreads();
    partial = merge_lanes<WARPS>(of_warp[warp / WARPS * WARPS + threadIdx.x % WARPS]);
  }

#if TEAM > THREADS
  __shared__ Partial of_block;
  if (threadIdx.x == 0) of_block = partial;
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
  partial = merge_lanes<CLUSTER>(*static_cast<Partial*>(__cluster_map_shared_rank(&of_block, threadIdx.x % CLUSTER)));
  __cluster_barrier_arrive();  // leave_team waits for this
#endif
  return partial;
}

// A block must not exit while its neighbours may still be reading its shared memory.
__device__ inline void leave_team() {
#if TEAM > THREADS
  __cluster_barrier_wait();
#endif
}

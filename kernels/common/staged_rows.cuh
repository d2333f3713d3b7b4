// A narrow ragged row is mostly ends. But a warp's rows together start on a 16-byte boundary, so the warp can move them
// in wide accesses through shared memory, where each thread then finds its elements.
#pragma once
#include "rows.cuh"

constexpr int WARP_ELEMENTS = WARP * PACKS;
static_assert(PACK == 1 && WARP / THREADS_PER_ROW % WIDEST_PACK == 0, "a warp's rows must fill whole packs");

struct StagedRows {
  scalar* stage;
  int64 start;    // of the warp's rows, in the tensor
  int count;      // of their elements
  scalar* own;    // this thread's row, in the stage

  __device__ StagedRows(RowShare share) {
    __shared__ alignas(16) scalar stages[THREADS / WARP][WARP_ELEMENTS];
    const int row_in_warp = threadIdx.x % WARP / THREADS_PER_ROW;
    stage = stages[threadIdx.x / WARP], own = stage + row_in_warp * int(share.width);
    start = (share.row - row_in_warp) * share.width;
    count = __popc(__ballot_sync(~0u, share.exists)) / THREADS_PER_ROW * int(share.width);
  }

  __device__ void load(const scalar* all_rows) const { copy(all_rows + start, stage); }
  __device__ void store(scalar* all_rows) const { copy(stage, all_rows + start); }

  __device__ void copy(const scalar* from, scalar* to) const {
    constexpr int STEP = WARP * WIDEST_PACK, STEPS = (WARP_ELEMENTS + STEP - 1) / STEP;
    const int lane = threadIdx.x % WARP, in_packs = count & -WIDEST_PACK;
    uint4 packs[STEPS];
    __syncwarp();
#pragma unroll
    for (int s = 0, at = lane * WIDEST_PACK; s < STEPS; ++s, at += STEP)
      if (at < in_packs) packs[s] = *reinterpret_cast<const uint4*>(from + at);
#pragma unroll
    for (int s = 0, at = lane * WIDEST_PACK; s < STEPS; ++s, at += STEP)
      if (at < in_packs) *reinterpret_cast<uint4*>(to + at) = packs[s];
    if (in_packs + lane < count) to[in_packs + lane] = from[in_packs + lane];  // in the tensor's last warp
    __syncwarp();
  }
};

// A ring of STAGES buffers, which a producer fills through the TMA and the consumers empty.
// The launcher defines CLUSTER_M and CLUSTER_N: so many blocks lie above one another and side by side, and share loads.
#pragma once
#include "sm90_tile.cuh"
#include "sm90_tma.cuh"

// A lane that reads a stage itself, and not through wgmma, must also release it itself.
#ifndef RELEASING_LANES
#define RELEASING_LANES 1
#endif

constexpr int CLUSTER_BLOCKS = CLUSTER_M * CLUSTER_N;
static_assert(CLUSTER_BLOCKS == 1 || RELEASING_LANES == 1);

__device__ inline unsigned row_in_cluster(unsigned block = blockIdx.x) { return block % CLUSTER_M; }
__device__ inline unsigned column_in_cluster(unsigned block = blockIdx.x) { return block / CLUSTER_M % CLUSTER_N; }

// The shuffle keeps the address in a register. The compiler would rather work it out anew in every step, which is slow.
template <class Shared>
__device__ Shared& dynamic_shared() {
  extern __shared__ __align__(SWIZZLE_BYTES) char memory[];
  return *static_cast<Shared*>(__cvta_shared_to_generic(__shfl_sync(~0u, shared_address(memory), 0)));
}

// A place in the ring, and the parity of the laps made.
struct Cursor {
  int stage = 0, parity = 0;

  __device__ void advance() {
    if (++stage == STAGES) stage = 0, parity ^= 1;
  }
};

struct Ring {
  Barrier full[STAGES], empty[STAGES];

  // For the whole cluster to call, once.
  __device__ void init() {
    if (uniform_warp() == 0 && is_elected()) {
#pragma unroll
      for (int stage = 0; stage < STAGES; ++stage)
        full[stage].init(1), empty[stage].init((CLUSTER_M + CLUSTER_N - 1) * CONSUMER_WARPS * RELEASING_LANES);
      publish_barriers();
    }
    if constexpr (CLUSTER_BLOCKS > 1) sync_cluster();
    else __syncthreads();
  }

  // For the producer. Waits until the stage is free, and gives the barrier on which its loads are to land.
  __device__ Barrier& claim(Cursor at) {
    empty[at.stage].wait(at.parity ^ 1);
    return full[at.stage];
  }

  // These two are for every consumer warp to call.
  __device__ void wait(Cursor at) { full[at.stage].wait(at.parity); }

  // Each producer in this block's row and column of the cluster writes into the stage, and must hear that it is free.
  __device__ void release(int stage) {
    const int lane = threadIdx.x % WARP;
    if constexpr (CLUSTER_BLOCKS == 1) {
      if (lane < RELEASING_LANES) empty[stage].arrive();
    } else if (lane < CLUSTER_BLOCKS && (row_in_cluster(lane) == row_in_cluster() || column_in_cluster(lane) == column_in_cluster())) {
      empty[stage].arrive_in(lane);
    }
  }
};

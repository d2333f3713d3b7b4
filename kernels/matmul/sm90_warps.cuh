// Warp specialisation: some warpgroups multiply, and one thread of a further warpgroup loads for them.
#pragma once
#include "sm90_tma.cuh"

constexpr int WARPGROUP = 128;

// The shuffle tells the compiler that a warp's lanes agree, so descriptors can live in uniform registers.
__device__ inline int uniform_warp() { return __shfl_sync(~0u, threadIdx.x / WARP, 0); }

// True in one lane of a warp, the same one each time. Barriers and the TMA take one instruction for a whole warp,
// and unless the compiler knows that a single lane is active, it wraps each in a loop over the lanes.
__device__ inline bool is_elected() {
  int elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, ~0; selp.b32 %0, 1, 0, one; }" : "=r"(elected));
  return elected;
}

// At a named barrier of its own. Number 0 is that of __syncthreads.
__device__ inline void sync_warpgroup(int warpgroup) {
  asm volatile("bar.sync %0, %1;" ::"r"(1 + warpgroup), "n"(WARPGROUP) : "memory");
}

// For the whole block to call, once its barriers are ready. Several consumers take the registers that the
// producer hands back. A single one has all that a thread can have.
template <int CONSUMER_COUNT, int PRODUCER_REGISTERS, class Produce, class Consume>
__device__ void specialize(Produce produce, Consume consume) {
  constexpr int WARPGROUPS = CONSUMER_COUNT + 1, AT_LAUNCH = 65536 / (WARPGROUPS * WARPGROUP) / 8 * 8;
  constexpr int CONSUMER_REGISTERS = (WARPGROUPS * AT_LAUNCH - PRODUCER_REGISTERS) / CONSUMER_COUNT / 8 * 8;
  if (const int warp = uniform_warp(); warp >= 4 * CONSUMER_COUNT) {
    if constexpr (CONSUMER_COUNT > 1) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(PRODUCER_REGISTERS));
    if (warp == 4 * CONSUMER_COUNT && is_elected()) produce();
  } else {
    if constexpr (CONSUMER_COUNT > 1) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(CONSUMER_REGISTERS));
    consume(warp);
    wait_for_stores<0>();
  }
}

// A block that stays on its SM and walks over tiles, BAND rows of them at a time.
#pragma once
#include "sm90_outbox.cuh"
#include "sm90_pipeline.cuh"

#if CLUSTER_M * CLUSTER_N > 1  // declaring clusters of one block costs about 8%
#define PERSISTENT_KERNEL \
  extern "C" __global__ void __launch_bounds__(CONSUMER_THREADS + WARPGROUP, 1) __cluster_dims__(CLUSTER_BLOCKS, 1, 1)
#else
#define PERSISTENT_KERNEL extern "C" __global__ void __launch_bounds__(CONSUMER_THREADS + WARPGROUP, 1)
#endif

struct Shared {
  Stage stages[STAGES];
  Outbox::Buffers results;
  Ring ring;
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

template <class Work>
__device__ void for_each_tile(int64 batches, int64 m, int64 n, Work work) {
  constexpr int HEIGHT = CLUSTER_M * TILE_M, WIDTH = CLUSTER_N * TILE_N;
  const unsigned count = batches * ((m + HEIGHT - 1) / HEIGHT) * ((n + WIDTH - 1) / WIDTH);
  for (unsigned index = blockIdx.x / CLUSTER_BLOCKS; index < count; index += gridDim.x / CLUSTER_BLOCKS) {
    Tile tile = locate_tile<HEIGHT, WIDTH, (BAND + CLUSTER_M - 1) / CLUSTER_M>(index, m, n);
    tile.top += row_in_cluster() * TILE_M, tile.left += column_in_cluster() * TILE_N;
    work(moved_inside(tile, m, n));
  }
}

// The whole kernel but for what a consumer does, which is `consume(pipeline, outbox)`.
template <class Consume>
__device__ void run_persistently(const Operands& operands, const Output& c, int64 batches, int steps, Consume consume) {
  extern __shared__ __align__(SWIZZLE_BYTES) char memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  Pipeline pipeline{shared.stages, shared.ring};
  if (threadIdx.x == CONSUMER_THREADS) operands.a.prefetch(), operands.b.prefetch();
  if (threadIdx.x == WARP) prefetch_output(c);
  shared.ring.init();

  auto produce = [&] {
    for_each_tile(batches, operands.m, operands.n, [&](Tile tile) { pipeline.produce(operands, tile, 0, steps); });
  };
  specialize<CONSUMERS, CONSUMERS == 3 ? 32 : 40>(produce, [&](int warp) {
    Outbox outbox{shared.results, c, operands.m, operands.n, warp, int(threadIdx.x % WARP)};
    consume(pipeline, outbox);
  });
  if constexpr (CLUSTER_BLOCKS > 1) __syncwarp(), sync_cluster();  // a block must outlive its neighbours' arrivals at its barriers
}

// A block that stays on its SM and walks over tiles.
#pragma once
#include "sm90_clustered_tiles.cuh"
#include "sm90_outbox.cuh"

struct Shared {
  Stage stages[STAGES];
  Outbox::Buffers results;
  Ring ring;
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

template <class Work>
__device__ void for_each_tile(int64 batches, int64 m, int64 n, Work work) {
  const unsigned count = batches * ((m + CLUSTER_HEIGHT - 1) / CLUSTER_HEIGHT) * ((n + CLUSTER_WIDTH - 1) / CLUSTER_WIDTH);
  // Located a turn ahead, or the compiler puts the divisions off until the results wait for them.
  unsigned index = blockIdx.x / CLUSTER_BLOCKS;
  for (Tile tile = own_tile(index, m, n);; tile = own_tile(index, m, n)) {
    work(tile);
    if ((index += gridDim.x / CLUSTER_BLOCKS) >= count) return;
  }
}

// The whole kernel but for what a consumer does, which is `consume(pipeline, outbox)`.
template <class Consume>
__device__ void run_persistently(const Operands& operands, const Output& c, int64 batches, int steps, Consume consume) {
  auto& shared = dynamic_shared<Shared>();
  Pipeline pipeline{shared.stages, shared.ring};
  if (threadIdx.x == CONSUMER_THREADS) operands.a.prefetch(), operands.b.prefetch();
  if (threadIdx.x == WARP) prefetch_output(c);
  shared.ring.init();

  auto produce = [&] {
    for_each_tile(batches, operands.m, operands.n, [&](Tile tile) { pipeline.produce(operands, tile, 0, steps); });
  };
  specialize_in_cluster(produce, [&](int warp) {
    Outbox outbox{shared.results, c, operands.m, operands.n, warp, int(threadIdx.x % WARP)};
    consume(pipeline, outbox);
  });
}

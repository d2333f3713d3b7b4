// For a small C and a long K, which more blocks must share than a cluster can hold. Each row of the grid takes one of
// the shares of K, and leaves its sums in global memory, as its threads hold them. A second kernel adds those.
#include "sm90_clustered_tiles.cuh"

using Sums = float4[QUADS][CONSUMER_THREADS];  // of one block

struct Shared {
  Stage stages[STAGES];
  Ring ring;
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

SPECIALIZED_KERNEL
multiply_shares(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, Sums* sums, int64 m, int64 k,
                int64 n, int64 shares) {
  auto& shared = dynamic_shared<Shared>();
  Pipeline pipeline{shared.stages, shared.ring};
  const int64 steps = steps_along(k);
  const int first = steps * blockIdx.y / shares, end = steps * (blockIdx.y + 1) / shares;
  shared.ring.init();

  auto produce = [&] { pipeline.produce({a, b, int(m), int(n)}, own_tile(blockIdx.x / CLUSTER_BLOCKS, m, n), first, end); };
  specialize_in_cluster(produce, [&](int warp) {
    Totals totals = {};
    pipeline.multiply(totals, warp / 4, end - first, [](bool) {});
    Sums& own = sums[blockIdx.x * shares + blockIdx.y];
#pragma unroll
    for (int quad = 0; quad < QUADS; ++quad) {
      const float* from = &totals[quad / QUADS_PER_SLAB][quad % QUADS_PER_SLAB * 4];
      own[quad][threadIdx.x] = {from[0], from[1], from[2], from[3]};
    }
  });
}

// A row of the grid for each quad. The sums have a fixed order, so that results repeat.
extern "C" __global__ void add_shares(const Sums* sums, scalar* c, const scalar* bias, int64 m, int64 n, int64 shares) {
  const int quad = blockIdx.y;
  float4 sum = {};
#pragma unroll 8
  for (int share = 0; share < shares; ++share) {
    const float4 part = sums[blockIdx.x * shares + share][quad][threadIdx.x];
    sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
  }
  store_quad(c, bias, m, n, own_tile(blockIdx.x / CLUSTER_BLOCKS, m, n), quad / QUADS_PER_SLAB, quad % QUADS_PER_SLAB, &sum.x);
}

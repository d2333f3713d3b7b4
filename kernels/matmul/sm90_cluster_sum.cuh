// The SPLITS blocks of a cluster, which have shared one tile's K, add their sums and store the tile. Each finishes
// a strip of it, and the others write their shares of that straight into its shared memory.
#pragma once
#include "sm90_ring.cuh"

constexpr int QUADS_PER_BLOCK = (QUADS + SPLITS - 1) / SPLITS;

#if SPLITS > 1
#define SPLIT_KERNEL extern "C" __global__ void __launch_bounds__(CONSUMER_THREADS + WARP) __cluster_dims__(SPLITS, 1, 1)
#else
#define SPLIT_KERNEL extern "C" __global__ void __launch_bounds__(CONSUMER_THREADS + WARP)
#endif

// Which of a tile's steps along K are this block's.
struct Share {
  int first, end;

  __device__ explicit Share(int steps)
      : first(steps * (blockIdx.x % SPLITS) / SPLITS), end(steps * (blockIdx.x % SPLITS + 1) / SPLITS) {}
};

template <class Stage>
struct SplitShared {
  union {
    Stage stages[STAGES];
    float4 inbox[SPLITS][SPLITS > 1 ? QUADS_PER_BLOCK : 1][CONSUMER_THREADS];
  };
  Ring ring;
  Barrier landed;

  // For the whole block to call, once.
  __device__ void init() {
    static_assert(sizeof(*this) <= SHARED_BYTES);
    if (threadIdx.x == 0) landed.init(1);
    ring.init();
  }

  // For all consumers of the cluster to call. The sums have a fixed order, so that results repeat.
  __device__ void add_and_store(const Totals& totals, scalar* c, const scalar* bias, int64 m, int64 n, Tile tile) {
    if constexpr (SPLITS == 1) return store_tile(totals, c, bias, m, n, tile);
    const int split = blockIdx.x % SPLITS, first_quad = split * QUADS_PER_BLOCK;
    const int own_quads = max(0, min(QUADS - first_quad, QUADS_PER_BLOCK));
    if (threadIdx.x == 0) landed.arrive_expecting(SPLITS * own_quads * sizeof(inbox[0][0]));
    sync_cluster();  // all have left their stages
#pragma unroll
    for (int quad = 0; quad < QUADS; ++quad)
      send_quad(&inbox[split][quad % QUADS_PER_BLOCK][threadIdx.x], &totals[quad / QUADS_PER_SLAB][quad % QUADS_PER_SLAB * 4],
                quad / QUADS_PER_BLOCK, landed);

    landed.wait(0);
    for (int i = 0; i < own_quads; ++i) {
      float4 sum = {};
#pragma unroll
      for (int block = 0; block < SPLITS; ++block) {
        const float4 part = inbox[block][i][threadIdx.x];
        sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
      }
      store_quad(c, bias, m, n, tile, (first_quad + i) / QUADS_PER_SLAB, (first_quad + i) % QUADS_PER_SLAB, &sum.x);
    }
  }
};

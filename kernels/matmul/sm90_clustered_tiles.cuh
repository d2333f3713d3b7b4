// Blocks of specialised warpgroups. Those of a cluster take neighbouring tiles, which are walked BAND rows at a time.
#pragma once
#include "sm90_pipeline.cuh"

#if CLUSTER_M * CLUSTER_N > 1  // declaring clusters of one block costs about 8%
#define SPECIALIZED_KERNEL \
  extern "C" __global__ void __launch_bounds__(CONSUMER_THREADS + WARPGROUP, 1) __cluster_dims__(CLUSTER_BLOCKS, 1, 1)
#else
#define SPECIALIZED_KERNEL extern "C" __global__ void __launch_bounds__(CONSUMER_THREADS + WARPGROUP, 1)
#endif

constexpr int CLUSTER_HEIGHT = CLUSTER_M * TILE_M, CLUSTER_WIDTH = CLUSTER_N * TILE_N;

// This block's part of the patch of C with that index, which a whole cluster computes.
__device__ inline Tile own_tile(unsigned index, int64 m, int64 n) {
  Tile tile = locate_tile<CLUSTER_HEIGHT, CLUSTER_WIDTH, (BAND + CLUSTER_M - 1) / CLUSTER_M>(index, m, n);
  tile.top += row_in_cluster() * TILE_M, tile.left += column_in_cluster() * TILE_N;
  return moved_inside(tile, m, n);
}

template <class Produce, class Consume>
__device__ void specialize_in_cluster(Produce produce, Consume consume) {
  specialize<CONSUMERS, CONSUMERS == 3 ? 32 : 40>(produce, consume);
  if constexpr (CLUSTER_BLOCKS > 1) __syncwarp(), sync_cluster();  // a block must outlive its neighbours' arrivals at its barriers
}

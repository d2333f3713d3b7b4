// A block that takes one share of one tile's K. A further warp loads for its consumers.
#pragma once
#include "sm90_cluster_sum.cuh"
#include "sm90_pipeline.cuh"

// The whole kernel but for a consumer's products, which are `multiply(totals, pipeline, tile, warpgroup, steps)`.
template <class Multiply>
__device__ void run_split(const Operands& operands, scalar* c, const scalar* bias, int steps, Multiply multiply) {
  auto& shared = dynamic_shared<SplitShared<Stage>>();
  Pipeline pipeline{shared.stages, shared.ring};
  if (threadIdx.x == CONSUMER_THREADS) operands.a.prefetch(), operands.b.prefetch();
  const int m = operands.m, n = operands.n, warp = uniform_warp();
  const Tile tile = moved_inside(locate_tile<TILE_M, TILE_N>(blockIdx.x / SPLITS, m, n), m, n);
  const Share share(steps);
  shared.init();

  if (warp < CONSUMER_WARPS) {
    Totals totals = {};
    multiply(totals, pipeline, tile, warp / 4, share.end - share.first);
    shared.add_and_store(totals, c, bias, m, n, tile);
  } else if (is_elected()) {
    pipeline.produce(operands, tile, share.first, share.end);
  }
}

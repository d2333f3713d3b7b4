// For a C with too few tiles to fill the GPU: the SPLITS blocks of a cluster share one tile's K.
// They add their sums through each other's shared memory, so there is no second kernel and no workspace.
#include "sm90_split.cuh"

SPLIT_KERNEL
matmul_wgmma_split(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, scalar* c, const scalar* bias,
                   int64 m, int64 k, int64 n) {
  run_split({a, b, int(m), int(n)}, c, bias, steps_along(k), [](Totals& totals, Pipeline& pipeline, Tile, int warpgroup, int steps) {
    pipeline.multiply(totals, warpgroup, steps, [](bool) {});
  });
}

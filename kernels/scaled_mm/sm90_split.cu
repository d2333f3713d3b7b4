// For a C with too few tiles to fill the GPU: the SPLITS blocks of a cluster share one tile's K, as in the GEMM.
#include "../matmul/sm90_split.cuh"
#include "sm90_slices.cuh"

SPLIT_KERNEL
scaled_mm_split(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, scalar* c, const float* scale_a,
                const float* scale_b, int64 m, int64 pairs, int64 n) {
  run_split({a, b, int(m), int(n)}, c, nullptr, steps_along(pairs),
            [&](Totals& totals, Pipeline& pipeline, Tile tile, int warpgroup, int steps) {
    const Scales scales(scale_a, scale_b, tile, m, n);
    add_slices(totals, pipeline, warpgroup, steps);
    scales.apply(totals);
  });
}

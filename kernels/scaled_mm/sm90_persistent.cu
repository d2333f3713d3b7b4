// The persistent GEMM, for fp8: a producer keeps the ring full, and the consumers multiply, promote, scale and store.
#include "../matmul/sm90_persistent.cuh"
#include "sm90_slices.cuh"

SPECIALIZED_KERNEL
scaled_mm_persistent(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, const __grid_constant__ Output c,
                     const float* scale_a, const float* scale_b, int64 m, int64 pairs, int64 n) {
  const int steps = steps_along(pairs);
  run_persistently({a, b, int(m), int(n)}, c, 1, steps, [&](Pipeline& pipeline, Outbox& outbox) {
    for_each_tile(1, m, n, [&](Tile tile) {
      const Scales scales(scale_a, scale_b, tile, m, n);
      Totals totals = {};
      add_slices(totals, pipeline, outbox.warp / 4, steps);
      scales.apply(totals);
      outbox.fill(tile, totals, nullptr);
      outbox.send(Outbox::BOXES);
    });
  });
}

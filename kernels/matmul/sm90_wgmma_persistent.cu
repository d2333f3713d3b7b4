// Step 10: one block per SM walks over tiles. Its warpgroups specialise: a producer keeps a ring of stages full
// through the TMA, running ahead into the next tile while the consumers multiply and store.
// The blocks of a cluster take neighbouring tiles, and each fetches a share of their common operand for all.
// With OVERLAP a finished tile waits in registers, and is stored while the tensor cores work on the next.
#include "sm90_persistent.cuh"

static_assert(!OVERLAP || sizeof(scalar) == 2, "a waiting tile must fit in the registers beside the next");

SPECIALIZED_KERNEL
matmul_wgmma_persistent(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                        const __grid_constant__ Output c, const scalar* bias, int64 batches, int64 m, int64 k, int64 n) {
  const int steps = steps_along(k);
  run_persistently({a, b, int(m), int(n)}, c, batches, steps, [&](Pipeline& pipeline, Outbox& outbox) {
    Totals totals = {};
    for_each_tile(batches, m, n, [&](Tile tile) {
      pipeline.multiply(totals, outbox.warp / 4, steps, [&](bool is_last) {
        if (OVERLAP && outbox.next_box < Outbox::BOXES) outbox.send(is_last ? Outbox::BOXES : outbox.next_box + 1);
      });
      outbox.fill(tile, totals, bias);
      if (!OVERLAP) outbox.send(Outbox::BOXES);
    });
    if (OVERLAP) outbox.send(Outbox::BOXES);
  });
}

// Step 9: Hopper's own instructions. One thread asks the TMA for whole stages, and warpgroups multiply them with wgmma
// straight from shared memory, so no operand passes through a register. Still one block for each tile.
#include "sm90_stage.cuh"

struct Shared {
  Stage stages[STAGES];
  Barrier full[STAGES];
};

extern "C" __global__ void __launch_bounds__(CONSUMER_THREADS)
matmul_wgmma(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, scalar* c, int64 m, int64 k, int64 n) {
  extern __shared__ __align__(SWIZZLE_BYTES) char memory[];
  auto& [stages, full] = *reinterpret_cast<Shared*>(memory);
  const Operands operands{a, b, int(m), int(n)};
  const Tile tile = locate_tile<TILE_M, TILE_N>(blockIdx.x, m, n);
  const int warpgroup = uniform_warp() / 4, steps = steps_along(k);
  auto fetch = [&](int step) {
    if (threadIdx.x == 0 && step < steps) operands.start_fetching(stages[step % STAGES], tile, step, full[step % STAGES]);
    __syncwarp();
  };

  if (threadIdx.x == 0) {
    for (Barrier& barrier : full) barrier.init(1);
    publish_to_tma();
  }
  __syncthreads();
  for (int step = 0; step < STAGES - 1; ++step) fetch(step);

  Totals totals = {};
  for (int step = 0; step < steps; ++step) {
    full[step % STAGES].wait(step / STAGES % 2);
    start_multiplying(totals, stages[step % STAGES], warpgroup, step > 0);
    wait_for_wgmmas<1>();
    __syncthreads();  // both warpgroups have left the stage before this one
    fetch(step + STAGES - 1);
  }
  wait_for(totals);
  store_tile(totals, c, nullptr, m, n, tile);
}

// Step 9: Hopper's own instructions. One thread asks the TMA for whole stages, and warpgroups multiply them
// straight from shared memory, so no operand passes through a register. Still one block for each tile.
#include "sm90_stage.cuh"

struct Shared {
  Stage stages[STAGES];
  Barrier full[STAGES];
};

extern "C" __global__ void __launch_bounds__(CONSUMERS * WARPGROUP)
matmul_wgmma(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, scalar* c, int64 m, int64 k, int64 n) {
  extern __shared__ __align__(SWIZZLE_BYTES) char memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  const Tile tile = locate_tile<TILE_M, TILE_N>(blockIdx.x, m, n);
  const int warp = __shfl_sync(~0u, threadIdx.x / WARP, 0), lane = threadIdx.x % WARP;
  const int steps = (k + TILE_K - 1) / TILE_K;
  auto fetch = [&](int step) {
    if (threadIdx.x == 0 && step < steps)
      start_fetching<1>(shared.stages[step % STAGES], a, b, tile, step * TILE_K, shared.full[step % STAGES]);
    __syncwarp();
  };

  if (threadIdx.x < STAGES) {
    shared.full[threadIdx.x].init(1);
    publish_to_tma();
  }
  __syncthreads();
  for (int step = 0; step < STAGES - 1; ++step) fetch(step);

  float total[ACCUMULATORS] = {};
  for (int step = 0; step < steps; ++step) {
    shared.full[step % STAGES].wait(step / STAGES % 2);
    start_multiplying(total, shared.stages[step % STAGES], warp / 4, step > 0);
    wait_for_wgmmas<1>();
    __syncthreads();  // both warpgroups have left the stage before this one
    fetch(step + STAGES - 1);
  }
  wait_for_wgmmas<0>();
  take_results(total);

  // Of every 8 columns a lane holds two neighbours, in two rows that lie 8 apart.
#pragma unroll
  for (int pair = 0; pair < ACCUMULATORS / 2; ++pair)
    store_results<2>(c, nullptr, m, n, tile, warp * 16 + pair % 2 * 8 + lane / 4, pair / 2 * 8 + lane % 4 * 2, &total[2 * pair]);
}

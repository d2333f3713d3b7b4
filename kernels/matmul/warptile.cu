// Step 7, and the best for IEEE fp32. Slices arrive by cp.async while others are multiplied.
// A warp's lanes form a 4 x 8 grid over one compact patch of the tile, so
// each 16-byte read of shared memory is a broadcast that serves a whole row or column of lanes.
#include "async_stages.cuh"

constexpr int LANES_M = 4, LANES_N = 8, QUAD = 4;
constexpr int WARP_M = LANES_M * THREAD_M, WARP_N = LANES_N * THREAD_N;
static_assert(TILE_M / WARP_M * (TILE_N / WARP_N) * WARP == THREADS, "the warps must cover the tile");

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
matmul_warptile(const scalar* a, const scalar* b, scalar* c, const scalar* bias, int64 m, int64 k, int64 n) {
  const Tile tile = locate_tile<TILE_M, TILE_N>(blockIdx.x, m, n);
  const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  const int first_row = warp / (TILE_N / WARP_N) * WARP_M + lane / LANES_N;
  const int first_column = warp % (TILE_N / WARP_N) * WARP_N + lane % LANES_N * QUAD;
  float total[THREAD_M][THREAD_N] = {};

  for_each_stage(a, b, m, k, n, tile, [&](const Stage& stage) {
#pragma unroll 4  // any longer, and the loop outgrows the instruction cache
    for (int depth = 0; depth < TILE_K; depth += QUAD) {
      Pack<QUAD> a_quads[THREAD_M];  // along K
#pragma unroll
      for (int i = 0; i < THREAD_M; ++i) a_quads[i] = load_pack<QUAD>(&stage.a[first_row + i * LANES_M][depth]);
#pragma unroll
      for (int d = 0; d < QUAD; ++d) {
        Pack<QUAD> b_quads[THREAD_N / QUAD];  // along N
#pragma unroll
        for (int j = 0; j < THREAD_N; j += QUAD)
          b_quads[j / QUAD] = load_pack<QUAD>(&stage.b[depth + d][first_column + j * LANES_N]);
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
          for (int step = 0; step < THREAD_N; ++step) {
            const int j = i % 2 ? THREAD_N - 1 - step : step;  // turning at the row's end reuses an operand
            total[i][j] += float(a_quads[i].at[d]) * float(b_quads[j / QUAD].at[j % QUAD]);
          }
      }
    }
  });

#pragma unroll
  for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
    for (int j = 0; j < THREAD_N; j += QUAD)
      store_results<QUAD>(c, bias, m, n, tile, first_row + i * LANES_M, first_column + j * LANES_N, &total[i][j]);
}

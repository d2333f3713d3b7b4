// Step 7, and the best for IEEE fp32. Slices arrive by cp.async while others are multiplied.
// A warp's lanes form a 4 x 8 grid over one compact patch of the tile, so
// each 16-byte read of shared memory is a broadcast that serves a whole row or column of lanes.
// The launcher defines A_TRANSPOSED if A's columns are contiguous, and B_TRANSPOSED if B's are.
#include "outer_slices.cuh"

constexpr int LANES_M = 4, LANES_N = 8;
constexpr int WARP_M = LANES_M * THREAD_M, WARP_N = LANES_N * THREAD_N;
static_assert(TILE_M / WARP_M * (TILE_N / WARP_N) * WARP == THREADS, "the warps must cover the tile");

struct Stage {
  OuterSlice<TILE_M, !A_TRANSPOSED> a;
  OuterSlice<TILE_N, B_TRANSPOSED> b;
};

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
matmul_warptile(const scalar* a, const scalar* b, scalar* c, const scalar* bias, int64 m, int64 k, int64 n,
                int64 a_batch_stride, int64 a_pitch, int64 b_batch_stride, int64 b_pitch) {
  const Tile tile = locate_tile<TILE_M, TILE_N>(blockIdx.x, m, n);
  const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  // Four lanes in a row form a square. Each quad then has two readers among them, which halves the cycles of a read.
  const int first_row = warp / (TILE_N / WARP_N) * WARP_M + (lane % 2 + lane / 16 * 2) * QUAD;
  const int first_column = warp % (TILE_N / WARP_N) * WARP_N + lane / 2 % LANES_N * QUAD;
  auto quad_of_row = [&](int i) { return first_row + i / QUAD * QUAD * LANES_M; };
  auto quad_of_column = [&](int j) { return first_column + j / QUAD * QUAD * LANES_N; };
  float total[THREAD_M][THREAD_N] = {};

  a += tile.batch * a_batch_stride, b += tile.batch * b_batch_stride;
  auto start_copies = [&](Stage& stage, int64 depth) {
    stage.a.start_copies(a + stage.a.offset(a_pitch, tile.top, depth), a_pitch, m - tile.top, k - depth);
    stage.b.start_copies(b + stage.b.offset(b_pitch, tile.left, depth), b_pitch, n - tile.left, k - depth);
  };
  for_each_stage<Stage>(k, start_copies, [&](const Stage& stage) {
    constexpr int DEPTHS = 1024 / (THREAD_M * THREAD_N);  // with over 1,024 FMAs, the loop outgrows the instruction cache
#pragma unroll DEPTHS
    for (int depth = 0; depth < TILE_K; ++depth)
#pragma unroll
      for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
        for (int step = 0; step < THREAD_N; ++step) {
          const int j = i % 2 ? THREAD_N - 1 - step : step;  // turning at the row's end reuses an operand
          total[i][j] += stage.a.element(depth, quad_of_row(i), i % QUAD) * stage.b.element(depth, quad_of_column(j), j % QUAD);
        }
  });

#pragma unroll
  for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
    for (int j = 0; j < THREAD_N; j += QUAD)
      store_results<QUAD>(c, bias, m, n, tile, quad_of_row(i) + i % QUAD, quad_of_column(j), &total[i][j]);
}

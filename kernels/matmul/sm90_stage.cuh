// One slice of K in shared memory: how the TMA fills it, and how two warpgroups multiply it.
#pragma once
#include "sm90_tma.cuh"
#include "sm90_wgmma.cuh"

constexpr int WARPGROUP = 128, CONSUMERS = 2;
constexpr int TILE_M = 64 * CONSUMERS, TILE_K = ROW_BYTES / sizeof(scalar), B_BOXES = TILE_N / 64;

struct Stage {
  char a[TILE_M][ROW_BYTES];  // only A_ROWS are fetched; what the rest hold reaches no row of C that exists
  char b[B_BOXES][64][ROW_BYTES];  // a box holds 64 columns of B
};
static_assert(sizeof(Stage) % SWIZZLE_BYTES == 0, "every box must start where the swizzle pattern does");

// For one thread to call. Each of a cluster's BLOCKS fetches a share of B for all of them.
template <int BLOCKS>
__device__ void start_fetching(Stage& stage, const TensorMap& a, const TensorMap& b, Tile tile, int depth, Barrier& full) {
  full.arrive_expecting(A_ROWS * ROW_BYTES + sizeof(stage.b));
  load_box<1>(stage.a, a, tile.batch, tile.top, depth, full);
  for (int box = blockIdx.x % BLOCKS; box < B_BOXES; box += BLOCKS) {
    const int column = tile.left + 64 * box;
    load_box<BLOCKS>(stage.b[box], b, tile.batch, B_TRANSPOSED ? column : depth, B_TRANSPOSED ? depth : column, full);
  }
}

// For a whole warpgroup to call. It takes 64 rows of the tile.
__device__ inline void start_multiplying(float (&total)[ACCUMULATORS], const Stage& stage, int warpgroup, bool accumulate) {
  begin_wgmmas();
#pragma unroll
  for (int step = 0; step < ROW_BYTES / 32; ++step) {
    const auto a = describe(&stage.a[warpgroup * 64][32 * step]);
    const auto b = B_TRANSPOSED ? describe(&stage.b[0][0][32 * step]) : describe(stage.b[0][16 * step], sizeof(stage.b[0]));
    wgmma(total, a, b, accumulate || step > 0);
  }
  commit_wgmmas();
}

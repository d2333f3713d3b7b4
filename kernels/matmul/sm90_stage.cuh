// One slice of K in shared memory: how the TMA fills it, and how the consumers multiply it.
// The launcher defines A_TRANSPOSED if A's columns are contiguous and B_TRANSPOSED if B's are, and A_BOXES and B_BOXES.
// TILE_K fills a row, except that a short K which is contiguous in neither operand leaves the end of each box unused.
#pragma once
#include "sm90_ring.cuh"

constexpr int K_BYTES = TILE_K * sizeof(scalar), B_ROWS = B_TRANSPOSED ? TILE_N : 64 * B_BOXES;

// Where K is contiguous, a row here is a row of A or a column of B.
// Elsewhere each 64 rows form a box: a row for each step along K, with 64 rows of A or 64 columns of B in it.
struct Stage {
  char a[TILE_M][ROW_BYTES];
  char b[B_ROWS][ROW_BYTES];
};
static_assert(TILE_M % (8 * A_BOXES) == 0 && B_ROWS % (8 * B_BOXES) == 0, "every box must start where the swizzle pattern does");

__device__ inline int steps_along(int k) { return (k - 1) / TILE_K + 1; }

// The TMA is slow to fill rows beyond a matrix with zeros. So a short operand gets a short box, and what the stage's
// other rows hold reaches no result that exists.
__device__ inline int bytes_of_stage(int m, int n) {
  return ((A_TRANSPOSED ? TILE_M : min(m, TILE_M)) + (B_TRANSPOSED ? min(n, TILE_N) : B_ROWS)) * K_BYTES;
}

// For the same reason the last tiles move back inside C, and compute some of their neighbours' results again.
// Along a contiguous dimension a box can start only on a multiple of 16 bytes.
__device__ inline Tile moved_inside(Tile tile, int m, int n) {
  const bool m_is_contiguous = A_TRANSPOSED || SWAPPED, n_is_contiguous = !B_TRANSPOSED || !SWAPPED;
  if (m >= TILE_M && (!m_is_contiguous || m % WIDEST_PACK == 0)) tile.top = min(int(tile.top), m - TILE_M);
  if (n >= TILE_N && (!n_is_contiguous || n % WIDEST_PACK == 0)) tile.left = min(int(tile.left), n - TILE_N);
  return tile;
}

// The SHARERS blocks that need the same boxes take turns to fetch them for all. They lie APART in their cluster.
template <int BOXES, bool K_IS_CONTIGUOUS, int SHARERS, int APART, int ROWS>
__device__ void fetch_operand(char (&to)[ROWS][ROW_BYTES], const TensorMap& from, int batch, int first, unsigned step, Barrier& full) {
  constexpr int EVERY_SHARER = ((1 << SHARERS * APART) - 1) / ((1 << APART) - 1);  // a bit for each
  const unsigned own = blockIdx.x / APART % SHARERS;
#pragma unroll
  for (int box = 0; box < BOXES; ++box) {
    const int offset = box * (ROWS / BOXES), depth = step * TILE_K;
    const int row = K_IS_CONTIGUOUS ? first + offset : depth, column = K_IS_CONTIGUOUS ? depth : first + offset;
    if constexpr (SHARERS == 1) load_box(to[offset], from, batch, row, column, full);
    else if ((step * BOXES + box) % SHARERS == own)
      multicast_box(to[offset], from, batch, row, column, full, EVERY_SHARER << (blockIdx.x % CLUSTER_BLOCKS - own * APART));
  }
}

struct Operands {
  const TensorMap &a, &b;
  int m, n;

  // For one thread to call.
  __device__ void start_fetching(Stage& stage, Tile tile, int step, Barrier& full) const {
    full.arrive_expecting(bytes_of_stage(m, n));
    fetch_operand<A_BOXES, !A_TRANSPOSED, CLUSTER_N, CLUSTER_M>(stage.a, a, tile.batch, tile.top, step, full);
    fetch_operand<B_BOXES, B_TRANSPOSED, CLUSTER_M, 1>(stage.b, b, tile.batch, tile.left, step, full);
  }
};

// For a whole warpgroup to call.
__device__ inline void start_multiplying(Totals& totals, const Stage& stage, int warpgroup, bool accumulate) {
  constexpr int BOX_BYTES = 64 * ROW_BYTES;
  constexpr int A_STEP = A_TRANSPOSED ? 16 * ROW_BYTES : 32, B_STEP = B_TRANSPOSED ? 32 : 16 * ROW_BYTES;  // to the next 32 bytes of K
  const auto a = describe(stage.a[top_of_slab(0, warpgroup)], A_TRANSPOSED ? BOX_BYTES : 16);
  const auto b = describe(stage.b, B_TRANSPOSED ? 16 : BOX_BYTES);
  begin_wgmmas();
#pragma unroll
  for (int step = 0; step < K_BYTES / 32; ++step)
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab)
      wgmma(totals[slab], advanced(a, top_of_slab(slab, 0) * ROW_BYTES + step * A_STEP), advanced(b, step * B_STEP),
            accumulate || step > 0);
  commit_wgmmas();
}

// A ring of shared-memory stages, filled by cp.async while earlier ones are being multiplied.
// The launcher defines TILE_M, TILE_N, TILE_K, STAGES, THREADS, and ALIGNED if all rows start on 16 bytes.
#pragma once
#include "tiles.cuh"

// The padding moves each row to other banks than the rows before it.
struct alignas(16) Stage {
  scalar a[TILE_M][TILE_K + WIDEST_PACK];
  scalar b[TILE_K][TILE_N + 8];
};

// Copies the top left corner of a matrix, with zeros for what lies outside it.
template <int COLUMNS, int ROWS, int STRIDE>
__device__ void fetch(scalar (&to)[ROWS][STRIDE], const scalar* from, int64 pitch, int64 rows, int64 columns) {
  constexpr int PACK = ALIGNED ? WIDEST_PACK : 1, ACROSS = COLUMNS / PACK;
  static_assert(ROWS * ACROSS % THREADS == 0, "every thread copies the same number of packs");
#pragma unroll 8
  for (int turn = 0; turn < ROWS * ACROSS / THREADS; ++turn) {
    const int index = turn * THREADS + threadIdx.x, row = index / ACROSS, column = index % ACROSS * PACK;
    const bool inside = row < rows && column < columns;
    if constexpr (ALIGNED) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(&to[row][column])),
                   "l"(from + row * pitch + column), "r"(inside ? 16 : 0));
    } else {
      to[row][column] = inside ? from[row * pitch + column] : scalar(0.0f);
    }
  }
}

// Calls `multiply` on each slice of K in turn.
template <class Multiply>
__device__ void for_each_stage(const scalar* a, const scalar* b, int64 m, int64 k, int64 n, Tile tile, Multiply multiply) {
  extern __shared__ Stage stages[];
  a += (tile.batch * m + tile.top) * k;
  b += tile.batch * k * n + tile.left;
  const int steps = (k + TILE_K - 1) / TILE_K;

  auto start_fetch = [&](int step) {
    if (step < steps) {
      const int64 done = int64(step) * TILE_K;
      fetch<TILE_K>(stages[step % STAGES].a, a + done, k, m - tile.top, k - done);
      fetch<TILE_N>(stages[step % STAGES].b, b + done * n, n, k - done, n - tile.left);
    }
    asm volatile("cp.async.commit_group;");  // even when empty, so that the count below holds
  };

  for (int step = 0; step < STAGES - 1; ++step) start_fetch(step);
  for (int step = 0; step < steps; ++step) {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();  // this stage has landed for all threads, and all have left the one before it
    start_fetch(step + STAGES - 1);
    multiply(stages[step % STAGES]);
  }
}

// Stores N neighbouring results, as far as they lie inside C.
template <int N>
__device__ void store_results(scalar* c, int64 m, int64 n, Tile tile, int row, int column, const float* results) {
  if (tile.top + row >= m) return;
  scalar* to = c + (tile.batch * m + tile.top + row) * n + tile.left + column;
  const int64 room = n - tile.left - column;
  Pack<N> pack;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    pack.at[i] = results[i];
    if (!ALIGNED && i < room) to[i] = pack.at[i];
  }
  if (ALIGNED && room > 0) store_pack(to, pack);
}

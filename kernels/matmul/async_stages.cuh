// A ring of shared-memory stages, filled by cp.async while earlier ones are being multiplied.
// The launcher defines TILE_K, STAGES, THREADS, and ALIGNED if all rows start on 16 bytes.
#pragma once
#include "tiles.cuh"

// Copies the top left corner of a matrix, with zeros for what lies outside it.
template <int COLUMNS, int ROWS, int STRIDE>
__device__ void fetch(scalar (&to)[ROWS][STRIDE], const scalar* from, int64 pitch, int64 rows, int64 columns) {
  constexpr int PACK = ALIGNED ? WIDEST_PACK : 1, ACROSS = COLUMNS / PACK;
  if constexpr (ALIGNED) {
    // Nearly every stage lies wholly inside, and then its copies need no bounds and hardly any arithmetic.
    constexpr int DOWN = THREADS / ACROSS;
    static_assert(THREADS % ACROSS == 0 && ROWS % DOWN == 0, "the threads must tile the stage");
    if (rows >= ROWS && columns >= COLUMNS) {
      const int row = threadIdx.x / ACROSS, column = threadIdx.x % ACROSS * PACK;
      from += row * pitch + column;
#pragma unroll
      for (int down = 0; down < ROWS; down += DOWN, from += DOWN * pitch) copy_async(&to[row + down][column], from);
      return;
    }
  }
#pragma unroll(ALIGNED ? 1 : 8)
  for (int first = 0; first < ROWS * ACROSS; first += THREADS) {
    const int row = (first + threadIdx.x) / ACROSS, column = (first + threadIdx.x) % ACROSS * PACK;
    const bool inside = row < rows && column < columns;
    if constexpr (ALIGNED) copy_async(&to[row][column], from + row * pitch + column, inside ? 16 : 0);
    else to[row][column] = inside ? from[row * pitch + column] : scalar(0.0f);
  }
}

// For each slice of K in turn, `start_copies(stage, depth)` fills a stage, and later `multiply(stage)` uses it.
template <class Stage, class StartCopies, class Multiply>
__device__ void for_each_stage(int64 k, StartCopies start_copies, Multiply multiply) {
  extern __shared__ Stage stages[];
  const int steps = (k + TILE_K - 1) / TILE_K;
  auto start_fetch = [&](int step) {
    if (step < steps) start_copies(stages[step % STAGES], int64(step) * TILE_K);
    commit_copies();
  };

  for (int step = 0; step < STAGES - 1; ++step) start_fetch(step);
  for (int step = 0; step < steps; ++step) {
    wait_for_copies<STAGES - 2>();
    __syncthreads();  // this stage has landed for all threads, and all have left the one before it
    start_fetch(step + STAGES - 1);
    multiply(stages[step % STAGES]);
  }
}

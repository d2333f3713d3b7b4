// Reading a slice of A or B with the whole block, for the steps that wait for each slice.
#pragma once
#include "tiles.cuh"

// A matrix from some element on.
struct Corner {
  const scalar* start;
  int64 pitch, rows, columns;
};

__device__ inline Corner corner_of_a(const scalar* a, int64 m, int64 k, Tile tile, int64 depth) {
  return {a + (tile.batch * m + tile.top) * k + depth, k, m - tile.top, k - depth};
}

__device__ inline Corner corner_of_b(const scalar* b, int64 k, int64 n, Tile tile, int64 depth) {
  return {b + (tile.batch * k + depth) * n + tile.left, n, k - depth, n - tile.left};
}

// Loads PACK elements at a time, and calls `put(row, column, value)` for each, with zeros outside the matrix.
template <int PACK, int ROWS, int COLUMNS, class Put>
__device__ void read_slice(Corner from, Put put) {
  static_assert(ROWS * COLUMNS % (THREADS * PACK) == 0, "every thread loads the same number of packs");
#pragma unroll
  for (int first = 0; first < ROWS * COLUMNS; first += THREADS * PACK) {
    const int index = first + threadIdx.x * PACK, row = index / COLUMNS, column = index % COLUMNS;
    Pack<PACK> pack = {};
    if (row < from.rows && column < from.columns) pack = load_pack<PACK>(from.start + row * from.pitch + column);
#pragma unroll
    for (int i = 0; i < PACK; ++i) put(row, column + i, float(pack.at[i]));
  }
}

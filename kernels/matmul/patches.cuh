// A square patch of C in one thread's registers.
#pragma once
#include "slices.cuh"

constexpr int PATCH = 8, VECTOR = ALIGNED ? WIDEST_PACK : 1;
static_assert(TILE_M * TILE_N == THREADS * PATCH * PATCH, "the patches must cover the tile");

// Adds the outer product of a column of A and a row of B, for each depth of the slice.
template <class OfA, class OfB>
__device__ void multiply_patch(float (&total)[PATCH][PATCH], OfA of_a, OfB of_b) {
#pragma unroll
  for (int d = 0; d < TILE_K; ++d)
#pragma unroll
    for (int i = 0; i < PATCH; ++i)
#pragma unroll
      for (int j = 0; j < PATCH; ++j) total[i][j] += of_a(i, d) * of_b(d, j);
}

template <int PACK>
__device__ void store_patch(scalar* c, const scalar* bias, int64 m, int64 n, Tile tile, int row, int column,
                            const float (&total)[PATCH][PATCH]) {
#pragma unroll
  for (int i = 0; i < PATCH; ++i)
#pragma unroll
    for (int j = 0; j < PATCH; j += PACK) store_results<PACK>(c, bias, m, n, tile, row + i, column + j, &total[i][j]);
}

// How a tile of results lies in the registers of the warpgroups that multiply, the consumers.
// The launcher defines TILE_M, TILE_N and CONSUMERS, and SWAPPED if the kernel computes the transpose of C.
// Swapping lets a few tokens be the columns, which come in eights, where rows come in slabs of 64.
#pragma once
#include "sm90_warps.cuh"
#include "sm90_wgmma.cuh"

constexpr int WARP_ROWS = 16, SLAB_ROWS = 64, SLABS = TILE_M / SLAB_ROWS / CONSUMERS;  // slabs for each consumer
constexpr int CONSUMER_THREADS = CONSUMERS * WARPGROUP, CONSUMER_WARPS = CONSUMER_THREADS / WARP;
using Totals = float[SLABS][ACCUMULATORS];

__device__ constexpr int top_of_slab(int slab, int warpgroup) { return (slab * CONSUMERS + warpgroup) * SLAB_ROWS; }

// Of every 8 columns a lane holds a quad of results: two neighbours, in two rows that lie 8 apart.
constexpr int QUADS_PER_SLAB = ACCUMULATORS / 4, QUADS = SLABS * QUADS_PER_SLAB;
__device__ inline int row_of_quads(int slab) { return top_of_slab(slab, 0) + threadIdx.x / WARP * WARP_ROWS + threadIdx.x % WARP / 4; }
__device__ inline int column_of_quad(int quad) { return quad * 8 + threadIdx.x % 4 * 2; }

__device__ inline void store_quad(scalar* c, const scalar* bias, int64 m, int64 n, Tile tile, int slab, int quad,
                                  const float* results) {
  const int row = row_of_quads(slab), column = column_of_quad(quad);
#pragma unroll
  for (int i = 0; i < 4; i += SWAPPED ? 1 : 2) {
    if constexpr (SWAPPED)
      store_results<1>(c, bias, n, m, {tile.batch, tile.left, tile.top}, column + i % 2, row + i / 2 * 8, results + i);
    else store_results<2>(c, bias, m, n, tile, row + i / 2 * 8, column, results + i);
  }
}

// Straight from the registers.
__device__ inline void store_tile(const Totals& totals, scalar* c, const scalar* bias, int64 m, int64 n, Tile tile) {
#pragma unroll
  for (int slab = 0; slab < SLABS; ++slab)
#pragma unroll
    for (int quad = 0; quad < QUADS_PER_SLAB; ++quad) store_quad(c, bias, m, n, tile, slab, quad, &totals[slab][4 * quad]);
}

__device__ inline void wait_for(Totals& totals) {
  wait_for_wgmmas<0>();
#pragma unroll
  for (auto& total : totals) pin(total);
}

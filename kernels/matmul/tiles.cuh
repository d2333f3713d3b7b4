// Which tile of C a block computes.
#pragma once
#include "../common/pack.cuh"

struct Tile {
  int64 batch, top, left;
};

// Tiles are walked in bands of a few ROWS, so that those in flight share rows of A and columns of B in L2.
template <int HEIGHT, int WIDTH, int ROWS = 8>
__device__ Tile locate_tile(unsigned index, int64 m, int64 n) {
  const unsigned down = (m + HEIGHT - 1) / HEIGHT, across = (n + WIDTH - 1) / WIDTH;
  const unsigned in_batch = index % (down * across), in_band = in_batch % (ROWS * across);
  const unsigned band_top = in_batch / (ROWS * across) * ROWS, band_height = min(down - band_top, ROWS);
  return {index / (down * across), int64(band_top + in_band % band_height) * HEIGHT, int64(in_band / band_height) * WIDTH};
}

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

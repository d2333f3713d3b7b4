// Transposes each matrix of a batch through shared memory, so that reads and writes are both coalesced.
#include "tiles.cuh"

extern "C" __global__ void transpose(const scalar* from, scalar* to, int64 rows, int64 columns) {
  __shared__ scalar square[WARP][WARP + 1];  // the padding spreads a column over all banks
  const Tile tile = locate_tile<WARP, WARP>(blockIdx.x, rows, columns);
  const int64 matrix = tile.batch * rows * columns;
  const int x = threadIdx.x;

#pragma unroll
  for (int step = 0; step < WARP; step += WARPS) {
    const int y = step + threadIdx.y;
    if (tile.top + y < rows && tile.left + x < columns) square[y][x] = from[matrix + (tile.top + y) * columns + tile.left + x];
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < WARP; step += WARPS) {
    const int y = step + threadIdx.y;
    if (tile.left + y < columns && tile.top + x < rows) to[matrix + (tile.left + y) * rows + tile.top + x] = square[x][y];
  }
}

// Step 2: a warp's lanes take neighbouring columns. Its load from B is then one run of memory,
// and its load from A one element that all lanes share.
#include "tiles.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
matmul_coalesced(const scalar* a, const scalar* b, scalar* c, const scalar* bias, int64 m, int64 k, int64 n) {
  const Tile tile = locate_tile<TILE_M, TILE_N>(blockIdx.x, m, n);
  const int row = threadIdx.x / TILE_N, column = threadIdx.x % TILE_N;
  if (tile.top + row >= m || tile.left + column >= n) return;
  a += (tile.batch * m + tile.top + row) * k;
  b += tile.batch * k * n + tile.left + column;

  float total = 0;
  for (int64 depth = 0; depth < k; ++depth) total += float(a[depth]) * float(b[depth * n]);
  store_results<1>(c, bias, m, n, tile, row, column, &total);
}

// Step 3: the block copies a square of A and one of B to shared memory, an element a thread,
// and uses each element 32 times.
#include "slices.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
matmul_tiled(const scalar* a, const scalar* b, scalar* c, const scalar* bias, int64 m, int64 k, int64 n) {
  const Tile tile = locate_tile<TILE_M, TILE_N>(blockIdx.x, m, n);
  const int row = threadIdx.x / TILE_N, column = threadIdx.x % TILE_N;
  __shared__ float a_slice[TILE_M][TILE_K], b_slice[TILE_K][TILE_N];

  float total = 0;
  for (int64 done = 0; done < k; done += TILE_K) {
    read_slice<1, TILE_M, TILE_K>(corner_of_a(a, m, k, tile, done), [&](int i, int d, float x) { a_slice[i][d] = x; });
    read_slice<1, TILE_K, TILE_N>(corner_of_b(b, k, n, tile, done), [&](int d, int j, float x) { b_slice[d][j] = x; });
    __syncthreads();
#pragma unroll
    for (int d = 0; d < TILE_K; ++d) total += a_slice[row][d] * b_slice[d][column];
    __syncthreads();  // before the next slice overwrites this one
  }
  store_results<1>(c, bias, m, n, tile, row, column, &total);
}

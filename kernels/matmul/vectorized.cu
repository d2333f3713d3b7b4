// Step 5: global memory is read and written 16 bytes at a time, in a quarter of the instructions or fewer.
#include "patches.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 2)
matmul_vectorized(const scalar* a, const scalar* b, scalar* c, const scalar* bias, int64 m, int64 k, int64 n) {
  const Tile tile = locate_tile<TILE_M, TILE_N>(blockIdx.x, m, n);
  const int row = threadIdx.x / (TILE_N / PATCH) * PATCH, column = threadIdx.x % (TILE_N / PATCH) * PATCH;
  __shared__ __align__(16) float a_slice[TILE_M][TILE_K], b_slice[TILE_K][TILE_N];

  float total[PATCH][PATCH] = {};
  for (int64 done = 0; done < k; done += TILE_K) {
    read_slice<VECTOR, TILE_M, TILE_K>(corner_of_a(a, m, k, tile, done), [&](int i, int d, float x) { a_slice[i][d] = x; });
    read_slice<VECTOR, TILE_K, TILE_N>(corner_of_b(b, k, n, tile, done), [&](int d, int j, float x) { b_slice[d][j] = x; });
    __syncthreads();
    multiply_patch(total, [&](int i, int d) { return a_slice[row + i][d]; }, [&](int d, int j) { return b_slice[d][column + j]; });
    __syncthreads();
  }
  store_patch<VECTOR>(c, bias, m, n, tile, row, column, total);
}

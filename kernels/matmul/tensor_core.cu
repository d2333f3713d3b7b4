// Step 8: tensor cores through mma.sync, as every GPU from sm_80 on has them. One instruction multiplies
// 16 rows of A by 8 columns of B, over 32 bytes of K.
#include "async_stages.cuh"
#include "sm80_instructions.cuh"

constexpr int WARP_M = TILE_M / 2, WARP_N = TILE_N / 2;
constexpr int MMA_M = 16, MMA_N = 8, MMA_K = 32 / sizeof(scalar);
static_assert(THREADS == 4 * WARP, "the warps form a 2 x 2 grid");

// The padding moves each row to other banks than the rows before it.
struct alignas(16) Stage {
  scalar a[TILE_M][TILE_K + WIDEST_PACK];
  scalar b[TILE_K][TILE_N + 8];
};

__device__ inline unsigned round_to_tf32(unsigned bits) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  return bits;
}

__device__ inline void load_a(unsigned (&to)[4], const Stage& stage, int row, int depth, int lane) {
  load_blocks(to, &stage.a[row + lane % 16][depth + lane / 16 * (MMA_K / 2)]);
  if constexpr (sizeof(scalar) == 4)
    for (unsigned& bits : to) bits = round_to_tf32(bits);
}

__device__ inline void load_b(unsigned (&to)[2], const Stage& stage, int column, int depth, int lane) {
  if constexpr (sizeof(scalar) == 4) {  // ldmatrix can transpose 16-bit elements only
    for (int half = 0; half < 2; ++half)
      to[half] = round_to_tf32(__float_as_uint(stage.b[depth + half * 4 + lane % 4][column + lane / 4]));
  } else {
    asm volatile("ldmatrix.sync.aligned.x2.trans.m8n8.shared.b16 {%0, %1}, [%2];"
                 : "=r"(to[0]), "=r"(to[1]) : "r"(shared_address(&stage.b[depth + lane % 16][column])));
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
matmul_tensor_core(const scalar* a, const scalar* b, scalar* c, const scalar* bias, int64 m, int64 k, int64 n) {
  constexpr int DOWN = WARP_M / MMA_M, ACROSS = WARP_N / MMA_N;
  const Tile tile = locate_tile<TILE_M, TILE_N>(blockIdx.x, m, n);
  const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  const int top = warp / 2 * WARP_M, left = warp % 2 * WARP_N;
  float total[DOWN][ACROSS][4] = {};

  a += (tile.batch * m + tile.top) * k;
  b += tile.batch * k * n + tile.left;
  auto start_copies = [&](Stage& stage, int64 depth) {
    fetch<TILE_K>(stage.a, a + depth, k, m - tile.top, k - depth);
    fetch<TILE_N>(stage.b, b + depth * n, n, k - depth, n - tile.left);
  };
  for_each_stage<Stage>(k, start_copies, [&](const Stage& stage) {
#pragma unroll
    for (int depth = 0; depth < TILE_K; depth += MMA_K) {
      unsigned a_parts[DOWN][4], b_part[2];
#pragma unroll
      for (int i = 0; i < DOWN; ++i) load_a(a_parts[i], stage, top + i * MMA_M, depth, lane);
#pragma unroll
      for (int j = 0; j < ACROSS; ++j) {
        load_b(b_part, stage, left + j * MMA_N, depth, lane);
#pragma unroll
        for (int i = 0; i < DOWN; ++i) mma(scalar(), total[i][j], a_parts[i], b_part);
      }
    }
  });

  // A lane holds two neighbouring columns, of two rows that lie 8 apart.
#pragma unroll
  for (int i = 0; i < DOWN; ++i)
#pragma unroll
    for (int j = 0; j < ACROSS; ++j)
#pragma unroll
      for (int half = 0; half < 2; ++half)
        store_results<2>(c, bias, m, n, tile, top + i * MMA_M + half * 8 + lane / 4, left + j * MMA_N + lane % 4 * 2,
                         &total[i][j][2 * half]);
}

// y = x @ weight.T for a few tokens, which takes as long as the weights take to arrive.
//
// It computes the transpose: the weights are then the operand that wgmma takes from registers, where they are
// dequantised, and the tokens are its columns. The rest is the GEMM's split kernel, with a group of K in each stage.
#define RELEASING_LANES WARP
#include "../matmul/sm90_cluster_sum.cuh"
#include "levels.cuh"

static_assert(SWAPPED && SLABS == 1);
constexpr int HALF = GROUP / 2;  // of a group, x has a box for each half

struct alignas(SWIZZLE_BYTES) Stage {
  char x[2][TILE_N][ROW_BYTES];
  uint4 words[TILE_M / 8][WARP];
  __nv_bfloat162 scales_and_zeros[TILE_M];
};

// total += a @ b, with a in registers. They are paired only so that the accumulators keep their numbers.
__device__ inline void wgmma_from_registers(float (&total)[ACCUMULATORS], const unsigned* a, unsigned long long b) {
  auto first = __builtin_bit_cast(unsigned long long, uint2{a[0], a[1]});
  auto second = __builtin_bit_cast(unsigned long long, uint2{a[2], a[3]});
  asm volatile("{ .reg .b32 a<4>; mov.b64 {a0, a1}, %0; mov.b64 {a2, a3}, %1;\n"
               "wgmma.mma_async.sync.aligned.m64n" TEXT(TILE_N) "k16.f32.bf16.bf16"
               " {" JOIN(REGISTERS_, TILE_N) "}, {a0, a1, a2, a3}, %2, 1, 1, 1, 0; }"
               : "+l"(first), "+l"(second), "+l"(b), JOIN(BIND_, TILE_N));
}

// A lane's levels of one group, in one of its two columns of y.
struct Levels {
  uint4 words;
  __nv_bfloat162 scale_and_zero;

  __device__ Levels(const Stage& stage, int column)
      : words(stage.words[column / 8][threadIdx.x % WARP]), scale_and_zero(stage.scales_and_zeros[column]) {}

  // The i-th two neighbours of the lane's 32.
  __device__ unsigned weights(int i) const {
    const auto biased = __builtin_bit_cast(__nv_bfloat162_raw, biased_pair((&words.x)[i / 4], i % 4));
    const __nv_bfloat162 steps = __hsub2(biased, __float2bfloat162_rn(BIAS));
    const __nv_bfloat162_raw pair = __hfma2(steps, __low2bfloat162(scale_and_zero), __high2bfloat162(scale_and_zero));
    return __builtin_bit_cast(unsigned, pair);
  }
};

// While the tensor cores multiply one half of a group, the next half is dequantised.
__device__ inline void multiply(Totals& totals, const Stage (&stages)[STAGES], Ring& ring, int groups) {
  unsigned weights[2][HALF / 4];
  Cursor at;
#pragma unroll 1
  for (int group = 0, previous = 0; group < groups; ++group, previous = at.stage, at.advance()) {
    const Stage& stage = stages[at.stage];
    const auto x = describe(stage.x);
    ring.wait(at);
    const Levels levels[2] = {{stage, row_of_quads(0)}, {stage, row_of_quads(0) + 8}};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
#pragma unroll
      for (int i = 0; i < HALF / 4; ++i) {
        weights[half][i] = levels[i % 2].weights(8 * half + i / 2);
        asm volatile("" : "+r"(weights[half][i]));  // keeps it ahead of the fence
      }
      begin_wgmmas();
#pragma unroll
      for (int depth = 0; depth < HALF; depth += 16)
        wgmma_from_registers(totals[0], &weights[half][depth / 4], advanced(x, half * sizeof(stage.x[0]) + 2 * depth));
      commit_wgmmas();
      wait_for_wgmmas<1>();
      if (half == 0 && group > 0) ring.release(previous);
    }
  }
  wait_for(totals);
}

SPLIT_KERNEL
int4_mm_wgmma(const __grid_constant__ TensorMap x, const __grid_constant__ TensorMap weights, const __nv_bfloat162* scales_and_zeros,
              scalar* y, int64 tokens, int64 groups, int64 columns) {
  extern __shared__ __align__(SWIZZLE_BYTES) char memory[];
  auto& shared = *reinterpret_cast<SplitShared<Stage>*>(memory);
  if (threadIdx.x == CONSUMER_THREADS) x.prefetch(), weights.prefetch();
  // Neighbouring blocks take the same columns for other tokens, and find the weights in L2.
  const Tile tile = locate_tile<TILE_M, TILE_N, 1>(blockIdx.x / SPLITS, columns, tokens);
  const Share share(groups);
  shared.init();

  if (uniform_warp() < CONSUMER_WARPS) {
    Totals totals = {};
    multiply(totals, shared.stages, shared.ring, share.end - share.first);
    shared.add_and_store(totals, y, nullptr, columns, tokens, tile);
  } else if (is_elected()) {
    // Nothing is fetched for tokens and scales that do not exist. What lies in their places reaches no result that does.
    const int x_bytes = min(int(tokens), TILE_N) * ROW_BYTES, scale_bytes = min(int(columns - tile.top), TILE_M) * 4;
    Cursor at;
    for (int group = share.first; group < share.end; ++group, at.advance()) {
      Stage& stage = shared.stages[at.stage];
      Barrier& landed = shared.ring.claim(at);
      landed.arrive_expecting(sizeof(stage.words) + scale_bytes + 2 * x_bytes);
      load_box(stage.words, weights, 0, tile.top / 8, group * GROUP, landed);
      load_bytes(stage.scales_and_zeros, scales_and_zeros + group * columns + tile.top, scale_bytes, landed);
      for (int half = 0; half < 2; ++half) load_box(stage.x[half], x, 0, tile.left, group * GROUP + half * HALF, landed);
    }
  }
}

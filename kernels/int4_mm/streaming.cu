// y = x @ weight.T for a few tokens, which takes as long as the weights take to arrive. packing.py has their format.
//
// An SM has time for about 25 instructions for each word of eight weights, so they are not even dequantised:
// - It computes the transpose. The weights are then the wide operand of mma, and 8 tokens fill the narrow one.
// - Each level goes to the tensor cores as 128 + level, unscaled.
// - A group's sum is corrected once, in fp32: scale * sum((128 + level) * x) + (zero - 136 * scale) * sum(x).
//
// A warp takes TILES of 16 columns. WARPS_N warps lie side by side and share x, and WARPS_K such rows take a group each.
// The launcher also defines TOKENS (of a block), STAGES, GROUPS and ALL_COLUMNS.
#include "../matmul/sm80_instructions.cuh"
#include "levels.cuh"

constexpr int THREADS = WARPS_N * WARPS_K * WARP;
constexpr int WARP_COLUMNS = 16 * TILES, COLUMNS = WARPS_N * WARP_COLUMNS, OCTETS = TOKENS / 8;
constexpr unsigned BF16_ONES = 0x3f803f80;

// What a block needs of one group. Nothing is fetched for tokens and columns that do not exist, and what lies in
// their places reaches only results that do not either.
struct alignas(16) Group {
  uint4 words[COLUMNS / 8][WARP];
  Pack<2> scales_and_zeros[COLUMNS];
  scalar x[TOKENS][GROUP + WIDEST_PACK];  // the padding moves each row to other banks than the rows before it
};

using Sums = float[WARPS_K][TOKENS][COLUMNS + 4];
static_assert(sizeof(Sums) <= STAGES * WARPS_K * sizeof(Group), "the sums take the place of the stages");
using Totals = float[TILES][OCTETS][4];  // of 16 columns by 8 tokens, a lane has two columns 8 apart, of two tokens

struct Place {
  int lane = threadIdx.x % WARP, warp_k = threadIdx.x / WARP / WARPS_N;
  int column = threadIdx.x / WARP % WARPS_N * WARP_COLUMNS;  // the warp's first, within the block
  int left, tokens;                                          // the block's first column, and how many tokens it has

  __device__ bool has(int column_in_block) const { return ALL_COLUMNS % COLUMNS == 0 || left + column_in_block < ALL_COLUMNS; }
};

__device__ inline void fetch(Group& to, const scalar* x, const uint4* weights, const Pack<2>* scales_and_zeros, int group,
                             Place at) {
  weights += (int64(at.left + at.column) / 8 * GROUPS + group) * WARP + at.lane;
#pragma unroll
  for (int i = 0; i < 2 * TILES; ++i)
    if (at.has(at.column + 8 * i)) copy_async(&to.words[at.column / 8 + i][at.lane], weights + i * GROUPS * WARP);

  if (const int column = at.column + 4 * at.lane; at.lane < WARP_COLUMNS / 4 && at.has(column))
    copy_async(&to.scales_and_zeros[column], scales_and_zeros + int64(group) * ALL_COLUMNS + at.left + column);

  constexpr int ACROSS = GROUP / WIDEST_PACK, DOWN = WARPS_N * WARP / ACROSS;
  const int first_token = threadIdx.x / ACROSS % DOWN, depth = threadIdx.x % ACROSS * WIDEST_PACK;
  x += (first_token * GROUPS + group) * GROUP + depth;
#pragma unroll
  for (int down = 0; down < TOKENS; down += DOWN)
    if (first_token + down < at.tokens) copy_async(&to.x[first_token + down][depth], x + down * GROUPS * GROUP);
}

// Adds the products of 32 levels along K, which each lane has as one word for each of its columns.
__device__ inline void multiply_words(Totals& sums, float (&x_sums)[OCTETS][4], const uint4 (&words)[2 * TILES], int j,
                                      const Group& group, int lane) {
  unsigned x[OCTETS][4];
#pragma unroll
  for (int octet = 0; octet < OCTETS; ++octet) load_blocks(x[octet], &group.x[8 * octet + lane % 8][32 * j + lane / 8 * 8]);

#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    auto add = [&](float (&to)[OCTETS][4], const unsigned (&factors)[4]) {
#pragma unroll
      for (int octet = 0; octet < OCTETS; ++octet) mma(scalar(), to[octet], factors, &x[octet][i]);
    };
    add(x_sums, {BF16_ONES, BF16_ONES, BF16_ONES, BF16_ONES});
#pragma unroll
    for (int tile = 0; tile < TILES; ++tile) {
      const unsigned near = (&words[2 * tile].x)[j], far = (&words[2 * tile + 1].x)[j];
      add(sums[tile], {biased_pair(near, i), biased_pair(far, i), biased_pair(near, i + 1), biased_pair(far, i + 1)});
    }
  }
}

__device__ inline void multiply(Totals& totals, const Group& group, Place at) {
  uint4 words[2 * TILES];
#pragma unroll
  for (int i = 0; i < 2 * TILES; ++i) words[i] = group.words[at.column / 8 + i][at.lane];
  Totals sums = {};
  float x_sums[OCTETS][4] = {};
#pragma unroll
  for (int j = 0; j < 4; ++j) multiply_words(sums, x_sums, words, j, group, at.lane);

#pragma unroll
  for (int i = 0; i < 2 * TILES; ++i) {
    const Pack<2> pair = group.scales_and_zeros[at.column + 8 * i + at.lane / 4];
    const float scale = pair.at[0], offset = float(pair.at[1]) - BIAS * scale;
#pragma unroll
    for (int octet = 0; octet < OCTETS; ++octet)
#pragma unroll
      for (int token = 0; token < 2; ++token) {
        float& total = totals[i / 2][octet][i % 2 * 2 + token];
        total = fmaf(scale, sums[i / 2][octet][i % 2 * 2 + token], fmaf(offset, x_sums[octet][token], total));
      }
  }
}

// The warps that shared K add their totals through shared memory, in a fixed order, so that results repeat.
__device__ inline void add_and_store(const Totals& totals, Sums& sums, scalar* y, Place at) {
  __syncthreads();  // other warps may still be reading the last stage
#pragma unroll
  for (int tile = 0; tile < TILES; ++tile)
#pragma unroll
    for (int i = 0; i < 4 * OCTETS; ++i) {
      const int token = i / 4 * 8 + at.lane % 4 * 2 + i % 2, column = at.column + 16 * tile + i / 2 % 2 * 8 + at.lane / 4;
      sums[at.warp_k][token][column] = totals[tile][i / 4][i % 4];
    }
  __syncthreads();

  for (int quad = threadIdx.x; quad < at.tokens * (COLUMNS / 4); quad += THREADS) {
    const int token = quad / (COLUMNS / 4), column = quad % (COLUMNS / 4) * 4;
    float4 sum = {};
#pragma unroll
    for (int share = 0; share < WARPS_K; ++share) {
      const float4 part = reinterpret_cast<float4&>(sums[share][token][column]);
      sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
    }
    if (at.has(column)) store_pack<4>(y + int64(token) * ALL_COLUMNS + at.left + column, {sum.x, sum.y, sum.z, sum.w});
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
int4_mm(const scalar* x, const uint4* weights, const Pack<2>* scales_and_zeros, scalar* y, int64 m) {
  extern __shared__ __align__(16) char memory[];
  const auto stages = reinterpret_cast<Group(*)[WARPS_K]>(memory);
  // Neighbouring blocks take the same columns for other tokens, and find the weights in L2.
  const unsigned tile = blockIdx.x, down = (m + TOKENS - 1) / TOKENS;
  const int64 top = int64(tile % down) * TOKENS;
  const Place at{.left = int(tile / down * COLUMNS), .tokens = int(min(m - top, int64(TOKENS)))};

  auto start_fetch = [&](int stage, int group) {
    if (group < GROUPS) fetch(stages[stage][at.warp_k], x + top * GROUPS * GROUP, weights, scales_and_zeros, group, at);
    commit_copies();
  };
#pragma unroll
  for (int stage = 0; stage < STAGES - 1; ++stage) start_fetch(stage, stage * WARPS_K + at.warp_k);

  Totals totals = {};
  for (int first = 0, stage = 0; first < GROUPS; first += WARPS_K, stage = stage + 1 < STAGES ? stage + 1 : 0) {
    wait_for_copies<STAGES - 2>();
    __syncthreads();  // this stage has landed for all threads, and all have left the one before it
    start_fetch(stage > 0 ? stage - 1 : STAGES - 1, first + (STAGES - 1) * WARPS_K + at.warp_k);
    if (first + at.warp_k < GROUPS) multiply(totals, stages[stage][at.warp_k], at);
  }
  add_and_store(totals, *reinterpret_cast<Sums*>(memory), y + top * ALL_COLUMNS, at);
}

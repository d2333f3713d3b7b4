// Attention's two kinds of product with wgmma. A warpgroup starts them, and they run in the background.
// The launcher defines TILE_N, the tokens on the right of `start_dot_products`.
#pragma once
#include "fragments.cuh"
#define TF32 0  // for the GEMM's wgmma: in dot products of tokens, both operands are contiguous along the sum
#define A_TRANSPOSED 0
#define B_TRANSPOSED 1
#include "../matmul/sm90_wgmma.cuh"

constexpr int WARPGROUP_ROWS = 64, BOX_COLUMNS = ROW_BYTES / sizeof(scalar);

// A matrix in shared memory as the TMA and wgmma want it: swizzled boxes of 64 columns, one after another.
template <int ROWS, int COLUMNS = HEAD>
struct Boxes {
  static constexpr int COUNT = COLUMNS / BOX_COLUMNS, BOX_BYTES = ROWS * ROW_BYTES;
  static_assert(BOX_BYTES % SWIZZLE_BYTES == 0, "every box must start where the swizzle pattern does");
  char at[COUNT][ROWS][ROW_BYTES];

  // A descriptor counts its address in 16 bytes, so one addition moves it to another row and column.
  __device__ static constexpr int offset(int row, int column) {
    return (column / BOX_COLUMNS * BOX_BYTES + row * ROW_BYTES + column % BOX_COLUMNS * int(sizeof(scalar))) / 16;
  }
};

// As the GEMM's `pin`, for an operand in registers.
template <int COLUMNS>
__device__ void pin(Operand<COLUMNS>& rows) {
#pragma unroll
  for (unsigned& pair : rows.at) asm volatile("" : "+r"(pair)::"memory");
}

// Waits for all but the last PENDING products, among them the one into `total`.
template <int PENDING, int COLUMNS>
__device__ void wait_for(Accumulator<COLUMNS>& total) {
  wait_for_wgmmas<PENDING>();
  pin(total.at);
}

// The warpgroup's own rows of a, times the transpose of b: each result is the dot product of two tokens.
template <int ROWS>
__device__ void start_dot_products(Accumulator<TILE_N>& total, const Boxes<ROWS>& a, int warpgroup, const Boxes<TILE_N>& b) {
  const auto a_start = describe(a.at[0][warpgroup * WARPGROUP_ROWS]), b_start = describe(b.at);
  begin_wgmmas();
#pragma unroll
  for (int depth = 0; depth < HEAD; depth += 16)
    wgmma(total.at, a_start + a.offset(0, depth), b_start + b.offset(0, depth), depth > 0);
  commit_wgmmas();
}

#define FIRST_32_REGISTERS                                                   \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define FIRST_64_REGISTERS                                                                              \
  FIRST_32_REGISTERS ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA(columns) "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." TEXT(PTX_TYPE) "." TEXT(PTX_TYPE)

// total += a @ b, with a in registers. The four 1s: keep the total, negate neither, and b's rows are contiguous.
__device__ inline void wgmma_from_registers(float (&total)[32], const unsigned* a, unsigned long long b) {
  asm volatile(WGMMA(64) " {" FIRST_32_REGISTERS "}, {%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
               : BIND_64 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

__device__ inline void wgmma_from_registers(float (&total)[64], const unsigned* a, unsigned long long b) {
  asm volatile(WGMMA(128) " {" FIRST_64_REGISTERS "}, {%64, %65, %66, %67}, %68, 1, 1, 1, 1;"
               : BIND_128 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

// total = a @ b, plus total if `accumulate`, where a's columns and b's rows are contiguous.
__device__ inline void wgmma_transposed(float (&total)[32], unsigned long long a, unsigned long long b, int accumulate) {
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %34, 0;\n" WGMMA(64) " {" FIRST_32_REGISTERS "}, %32, %33, keep, 1, 1, 1, 1; }"
               : BIND_64 : "l"(a), "l"(b), "r"(accumulate));
}

// total += weights @ b: each row gains a weighted sum of b's tokens. The weights are in use until the wait.
template <int ROWS>
__device__ void start_adding_weighted(Accumulator<HEAD>& total, Operand<ROWS>& weights, const Boxes<ROWS>& b) {
  const auto b_start = describe(b.at, b.BOX_BYTES);
  pin(total.at), pin(weights);
  begin_wgmmas();
#pragma unroll
  for (int row = 0; row < ROWS; row += 16) wgmma_from_registers(total.at, &weights.at[row / 4], b_start + b.offset(row, 0));
  commit_wgmmas();
}

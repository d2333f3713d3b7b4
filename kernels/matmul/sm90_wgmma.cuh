// Hopper's warpgroup matrix multiply: four warps multiply 64 rows of A by TILE_N columns of B, over
// 32 bytes of K, straight from shared memory and in the background. The launcher defines PTX_TYPE.
#pragma once
#include "tiles.cuh"

constexpr int ROW_BYTES = 128;  // of every box in shared memory: the width of the swizzle pattern
constexpr int SWIZZLE_BYTES = 8 * ROW_BYTES;
constexpr int ACCUMULATORS = TILE_N / 2;

// Describes a swizzled operand. `box_bytes` is the step to the next 64 columns where N is contiguous.
__device__ inline unsigned long long describe(const void* start, unsigned long long box_bytes = 16) {
  constexpr unsigned long long SWIZZLE_128 = 1ull << 62, GROUP_STRIDE = SWIZZLE_BYTES / 16ull << 32;
  return SWIZZLE_128 | GROUP_STRIDE | box_bytes / 16 << 16 | (shared_address(start) & 0x3ffff) / 16;
}

// PTX wants every accumulator register spelled out.
#define FIRST_32 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define FIRST_64 FIRST_32 ", " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define FIRST_96 FIRST_64 ", " \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define FIRST_128 FIRST_96 ", " \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define BIND_4(i) "+f"(total[i]), "+f"(total[i + 1]), "+f"(total[i + 2]), "+f"(total[i + 3])
#define BIND_16(i) BIND_4(i), BIND_4(i + 4), BIND_4(i + 8), BIND_4(i + 12)
#define BIND_32(i) BIND_16(i), BIND_16(i + 16)
#define QUOTE(word) #word
#define TEXT(macro) QUOTE(macro)

#if B_TRANSPOSED  // tf32, which is read only with K contiguous
#define INSTRUCTION "m64n" TEXT(TILE_N) "k8.f32.tf32.tf32"
#define LAYOUTS ""
#else
#define INSTRUCTION "m64n" TEXT(TILE_N) "k16.f32." TEXT(PTX_TYPE) "." TEXT(PTX_TYPE)
#define LAYOUTS ", 0, 1"  // K is contiguous in A, and N in B
#endif

#define WGMMA(registers, a_and_b, condition, ...)                                                          \
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, " condition ", 0;\n"                                  \
               "wgmma.mma_async.sync.aligned." INSTRUCTION " {" registers "}, " a_and_b ", keep, 1, 1" LAYOUTS "; }" \
               : __VA_ARGS__ : "l"(a), "l"(b), "r"(accumulate))

// total = a * b, plus total if `accumulate`
__device__ inline void wgmma(float (&total)[ACCUMULATORS], unsigned long long a, unsigned long long b, int accumulate) {
#if TILE_N == 64
  WGMMA(FIRST_32, "%32, %33", "%34", BIND_32(0));
#elif TILE_N == 128
  WGMMA(FIRST_64, "%64, %65", "%66", BIND_32(0), BIND_32(32));
#elif TILE_N == 192
  WGMMA(FIRST_96, "%96, %97", "%98", BIND_32(0), BIND_32(32), BIND_32(64));
#else
  static_assert(TILE_N == 256);
  WGMMA(FIRST_128, "%128, %129", "%130", BIND_32(0), BIND_32(32), BIND_32(64), BIND_32(96));
#endif
}

__device__ inline void begin_wgmmas() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_wgmmas() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int PENDING>
__device__ void wait_for_wgmmas() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from reading the accumulators before the wait that precedes this.
__device__ inline void take_results(float (&total)[ACCUMULATORS]) {
#pragma unroll
  for (int i = 0; i < ACCUMULATORS; ++i) asm volatile("" : "+f"(total[i])::"memory");
}

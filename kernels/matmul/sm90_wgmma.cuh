// Hopper's warpgroup matrix multiply: four warps multiply 64 rows of A by TILE_N columns of B, over
// 32 bytes of K, straight from shared memory and in the background. The launcher defines PTX_TYPE and TF32.
#pragma once
#include "ptx_type.cuh"
#include "tiles.cuh"

constexpr int ROW_BYTES = 128;  // of every box in shared memory: the width of the swizzle pattern
constexpr int SWIZZLE_BYTES = 8 * ROW_BYTES;
constexpr int ACCUMULATORS = TILE_N / 2;

// Describes a swizzled operand. `box_bytes` is the step to the next 64 columns where N is contiguous.
__device__ inline unsigned long long describe(const void* start, unsigned long long box_bytes = 16) {
  constexpr unsigned long long SWIZZLE_128 = 1ull << 62, GROUP_STRIDE = SWIZZLE_BYTES / 16ull << 32;
  return SWIZZLE_128 | GROUP_STRIDE | box_bytes / 16 << 16 | (shared_address(start) & 0x3ffff) / 16;
}

// The same operand, so many bytes further on. Its address lies in the low word, so this is a single addition.
__device__ inline unsigned long long advanced(unsigned long long operand, int bytes) {
  return operand >> 32 << 32 | unsigned(operand) + bytes / 16;
}

// PTX wants every accumulator register spelled out: these are the lists for each TILE_N.
#define REGISTERS_8 "%3, %4, %5, %6"
#define REGISTERS_16 REGISTERS_8 ", %7, %8, %9, %10"
#define REGISTERS_24 REGISTERS_16 ", %11, %12, %13, %14"
#define REGISTERS_32 REGISTERS_24 ", %15, %16, %17, %18"
#define REGISTERS_40 REGISTERS_32 ", %19, %20, %21, %22"
#define REGISTERS_48 REGISTERS_40 ", %23, %24, %25, %26"
#define REGISTERS_56 REGISTERS_48 ", %27, %28, %29, %30"
#define REGISTERS_64 REGISTERS_56 ", %31, %32, %33, %34"
#define REGISTERS_72 REGISTERS_64 ", %35, %36, %37, %38"
#define REGISTERS_80 REGISTERS_72 ", %39, %40, %41, %42"
#define REGISTERS_88 REGISTERS_80 ", %43, %44, %45, %46"
#define REGISTERS_96 REGISTERS_88 ", %47, %48, %49, %50"
#define REGISTERS_104 REGISTERS_96 ", %51, %52, %53, %54"
#define REGISTERS_112 REGISTERS_104 ", %55, %56, %57, %58"
#define REGISTERS_120 REGISTERS_112 ", %59, %60, %61, %62"
#define REGISTERS_128 REGISTERS_120 ", %63, %64, %65, %66"
#define REGISTERS_136 REGISTERS_128 ", %67, %68, %69, %70"
#define REGISTERS_144 REGISTERS_136 ", %71, %72, %73, %74"
#define REGISTERS_152 REGISTERS_144 ", %75, %76, %77, %78"
#define REGISTERS_160 REGISTERS_152 ", %79, %80, %81, %82"
#define REGISTERS_168 REGISTERS_160 ", %83, %84, %85, %86"
#define REGISTERS_176 REGISTERS_168 ", %87, %88, %89, %90"
#define REGISTERS_184 REGISTERS_176 ", %91, %92, %93, %94"
#define REGISTERS_192 REGISTERS_184 ", %95, %96, %97, %98"
#define REGISTERS_200 REGISTERS_192 ", %99, %100, %101, %102"
#define REGISTERS_208 REGISTERS_200 ", %103, %104, %105, %106"
#define REGISTERS_216 REGISTERS_208 ", %107, %108, %109, %110"
#define REGISTERS_224 REGISTERS_216 ", %111, %112, %113, %114"
#define REGISTERS_232 REGISTERS_224 ", %115, %116, %117, %118"
#define REGISTERS_240 REGISTERS_232 ", %119, %120, %121, %122"
#define REGISTERS_248 REGISTERS_240 ", %123, %124, %125, %126"
#define REGISTERS_256 REGISTERS_248 ", %127, %128, %129, %130"
#define BIND_FOUR(i) "+f"(total[i]), "+f"(total[i + 1]), "+f"(total[i + 2]), "+f"(total[i + 3])
#define BIND_8 BIND_FOUR(0)
#define BIND_16 BIND_8, BIND_FOUR(4)
#define BIND_24 BIND_16, BIND_FOUR(8)
#define BIND_32 BIND_24, BIND_FOUR(12)
#define BIND_40 BIND_32, BIND_FOUR(16)
#define BIND_48 BIND_40, BIND_FOUR(20)
#define BIND_56 BIND_48, BIND_FOUR(24)
#define BIND_64 BIND_56, BIND_FOUR(28)
#define BIND_72 BIND_64, BIND_FOUR(32)
#define BIND_80 BIND_72, BIND_FOUR(36)
#define BIND_88 BIND_80, BIND_FOUR(40)
#define BIND_96 BIND_88, BIND_FOUR(44)
#define BIND_104 BIND_96, BIND_FOUR(48)
#define BIND_112 BIND_104, BIND_FOUR(52)
#define BIND_120 BIND_112, BIND_FOUR(56)
#define BIND_128 BIND_120, BIND_FOUR(60)
#define BIND_136 BIND_128, BIND_FOUR(64)
#define BIND_144 BIND_136, BIND_FOUR(68)
#define BIND_152 BIND_144, BIND_FOUR(72)
#define BIND_160 BIND_152, BIND_FOUR(76)
#define BIND_168 BIND_160, BIND_FOUR(80)
#define BIND_176 BIND_168, BIND_FOUR(84)
#define BIND_184 BIND_176, BIND_FOUR(88)
#define BIND_192 BIND_184, BIND_FOUR(92)
#define BIND_200 BIND_192, BIND_FOUR(96)
#define BIND_208 BIND_200, BIND_FOUR(100)
#define BIND_216 BIND_208, BIND_FOUR(104)
#define BIND_224 BIND_216, BIND_FOUR(108)
#define BIND_232 BIND_224, BIND_FOUR(112)
#define BIND_240 BIND_232, BIND_FOUR(116)
#define BIND_248 BIND_240, BIND_FOUR(120)
#define BIND_256 BIND_248, BIND_FOUR(124)
#define PASTE(start, end) start##end
#define JOIN(start, macro) PASTE(start, macro)

// The layouts say of A and of B whether M or N is contiguous, and not K. Only 16-bit types have that choice.
#if TF32
#define DEPTH "k8"
#define LAYOUTS ""
#elif B_TRANSPOSED
#define DEPTH "k16"
#define LAYOUTS ", " TEXT(A_TRANSPOSED) ", 0"
#else
#define DEPTH "k16"
#define LAYOUTS ", " TEXT(A_TRANSPOSED) ", 1"
#endif

// total = a * b, plus total if `accumulate`. The three count as outputs only to be numbered before the accumulators.
__device__ inline void wgmma(float (&total)[ACCUMULATORS], unsigned long long a, unsigned long long b, int accumulate) {
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %2, 0;\n"
               "wgmma.mma_async.sync.aligned.m64n" TEXT(TILE_N) DEPTH ".f32." TEXT(PTX_TYPE) "." TEXT(PTX_TYPE)
               " {" JOIN(REGISTERS_, TILE_N) "}, %0, %1, keep, 1, 1" LAYOUTS "; }"
               : "+l"(a), "+l"(b), "+r"(accumulate), JOIN(BIND_, TILE_N));
}

__device__ inline void begin_wgmmas() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_wgmmas() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int PENDING>
__device__ void wait_for_wgmmas() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// The compiler does not know that a wgmma outlasts its instruction. This keeps its own work on the registers
// on the proper side of a start or a wait.
template <int COUNT>
__device__ void pin(float (&total)[COUNT]) {
#pragma unroll
  for (int i = 0; i < COUNT; ++i) asm volatile("" : "+f"(total[i])::"memory");
}

// out = FORMULA(inputs). The launcher also defines RESULT (out's type), INPUTS (1 or 2), THREADS and PACKS.
#include "../common/pack.cuh"
#include "formulas.cuh"

using result = RESULT;
constexpr int PACK = WIDEST_PACK;
constexpr int STRIDE = THREADS * PACK;  // between a thread's packs, so that a warp's accesses are contiguous

struct alignas(PACK * sizeof(result)) Results {
  result at[PACK];
};

// Floats of every size are computed in fp32.
__device__ int widen(int x) { return x; }
template <class Float>
__device__ float widen(Float x) { return x; }

template <class... Scalar>
__device__ result apply(Scalar... x) {
#ifdef PARAMETERS
  return formula::FORMULA(widen(x)..., PARAMETERS);
#else
  return formula::FORMULA(widen(x)...);
#endif
}

// A thread's packs of one input, as far as whole ones fit in the `reach` elements that are left.
struct Share {
  Pack<PACK> packs[PACKS];

  __device__ Share(const scalar* first, int64 reach) {
#pragma unroll
    for (int p = 0; p < PACKS; ++p)
      if (p * STRIDE + PACK <= reach) packs[p] = load_pack<PACK>(first + p * STRIDE);
  }
};

// Taking the shares as arguments puts every load ahead of the first formula.
template <class... Shares>
__device__ void write(result* first, int64 reach, const Shares&... shares) {
#pragma unroll
  for (int p = 0; p < PACKS && p * STRIDE + PACK <= reach; ++p) {
    Results results;
#pragma unroll
    for (int i = 0; i < PACK; ++i) results.at[i] = apply(shares.packs[p].at[i]...);
    *reinterpret_cast<Results*>(first + p * STRIDE) = results;
  }
}

template <class... Scalar>
__device__ void map(result* out, int64 count, const Scalar*... inputs) {
  const int64 first = int64(blockIdx.x) * PACKS * STRIDE + threadIdx.x * PACK;
  write(out + first, count - first, Share(inputs + first, count - first)...);

  // What fills no pack goes to the first block, which has the most time to spare.
  const int64 left_over = count / PACK * PACK + threadIdx.x;
  if (blockIdx.x == 0 && left_over < count) out[left_over] = apply(inputs[left_over]...);
}

#if INPUTS == 1
extern "C" __global__ void __launch_bounds__(THREADS) elementwise(const scalar* x, result* out, int64 count) {
  map(out, count, x);
}
#else
extern "C" __global__ void __launch_bounds__(THREADS)
elementwise(const scalar* a, const scalar* b, result* out, int64 count) {
  map(out, count, a, b);
}
#endif

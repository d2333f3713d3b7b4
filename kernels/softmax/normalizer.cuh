// The two numbers that turn logits into probabilities, in a form that can be merged in any order.
#pragma once
#include "../common/exponential.cuh"
#include "../common/rows.cuh"

// Not -inf, so that a share which is wholly masked gives exp(-inf) = 0, and not exp(NaN).
constexpr float LOWEST = -3.402823466e38f;

// Of some of a row's elements: their maximum, and the sum of exp(x - max).
struct Normalizer {
  float max, sum;

  __device__ Normalizer merged(Normalizer other) const {
    const float top = fmaxf(max, other.max);
    return {top, sum * exponential(max - top) + other.sum * exponential(other.max - top)};
  }
};

// Agreeing on the maximum first takes one exponential, where merging pair by pair takes two at each step.
template <int LANES>
__device__ Normalizer merge_lanes(Normalizer own) {
  float top = own.max;
#pragma unroll
  for (int mask = LANES / 2; mask > 0; mask /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, mask));
  return {top, sum_of_lanes<LANES>(own.sum * exponential(own.max - top))};
}

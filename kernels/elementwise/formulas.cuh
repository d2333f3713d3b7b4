// What each op does to one element, widened to fp32. They carry the ops' names.
#pragma once

namespace formula {

__device__ float abs(float x) { return fabsf(x); }
__device__ float neg(float x) { return -x; }
__device__ float cos(float x) { return cosf(x); }
__device__ float sin(float x) { return sinf(x); }
__device__ float exp(float x) { return expf(x); }
__device__ float tanh(float x) { return tanhf(x); }
__device__ float rsqrt(float x) { return rsqrtf(x); }
__device__ float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }
__device__ float silu(float x) { return x * sigmoid(x); }
__device__ bool isnan(float x) { return x != x; }
__device__ bool isinf(float x) { return fabsf(x) == __int_as_float(0x7f800000); }
__device__ int bitwise_not(int x) { return ~x; }

// Comparisons let a NaN through, which fminf and fmaxf would drop.
__device__ float relu(float x) { return x <= 0 ? 0 : x; }
__device__ float clamp(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

// The normal distribution's tail is exp2 of a polynomial (a minimax fit), in half the instructions of erff.
__device__ float gelu(float x) {
  const float t = fabsf(x);
  const float high = -1.36937016e-4f + t * (-1.86179956e-4f + t * (3.93776281e-5f - t * 2.83490733e-6f));
  const float slope = -1.15110521f + t * (-0.459208197f + t * (-0.0524961788f + t * (0.00706342091f + t * high)));
  const float tail = exp2f(t * slope - 1);
  return x * (x < 0 ? tail : 1 - tail);
}

__device__ float sub(float a, float b) { return a - b; }
__device__ float mul(float a, float b) { return a * b; }
__device__ float div(float a, float b) { return a / b; }
__device__ float swiglu(float gate, float up) { return silu(gate) * up; }
__device__ bool eq(float a, float b) { return a == b; }
__device__ bool ne(float a, float b) { return a != b; }
__device__ bool gt(float a, float b) { return a > b; }
__device__ bool ge(float a, float b) { return a >= b; }
__device__ bool lt(float a, float b) { return a < b; }
__device__ bool le(float a, float b) { return a <= b; }
__device__ int bitwise_and(int a, int b) { return a & b; }
__device__ int bitwise_or(int a, int b) { return a | b; }

// powf carries its logarithm in two floats. That is too slow to keep up with 16-bit data.
__device__ float pow(float base, float exponent) {
  const float size = fabsf(base);
  float power = exp2f(size == 1 || exponent == 0 ? 0 : exponent * log2f(size));
  if (exponent == 1) power = size;  // the logarithm of the largest floats rounds up to 128
  if (__float_as_int(base) >= 0) return power;

  if (floorf(exponent) == exponent) return 2 * floorf(exponent / 2) == exponent ? power : -power;
  return size == 0 || isinf(size) ? power : __int_as_float(0x7fffffff);
}

}  // namespace formula

// An element for each thread. Its narrow loads keep too few bytes in flight to fill the memory bus.
#include "../common/pack.cuh"

extern "C" __global__ void vector_add_naive(const scalar* a, const scalar* b, scalar* out, int64 count) {
  const int64 i = int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) out[i] = a[i] + b[i];
}

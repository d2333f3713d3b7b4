// Fills the tables of shifted.py: a thread copies one column of the weight, and of the bias, into every row.
#include "../common/pack.cuh"

extern "C" __global__ void shift(const scalar* weight, const scalar* bias, scalar* weights, scalar* biases, int64 width,
                                 int64 pitch) {
  const int64 column = int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (column >= width) return;
  const scalar of_weight = weight[column], of_bias = bias[column];
#pragma unroll
  for (int row = 0; row < WIDEST_PACK; ++row) {
    weights[row * (pitch + 1) + column] = of_weight;
    if (CENTERED) biases[row * (pitch + 1) + column] = of_bias;
  }
}

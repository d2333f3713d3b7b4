// y = x * factors[row]. The rows are read as one, so that each thread takes 16 bytes whatever their width.
#include "../common/pack.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
scale_rows(const scalar* x, const float* factors, scalar* y, int64 count) {
  constexpr int PACK = WIDEST_PACK;
  const int64 first = (int64(blockIdx.x) * THREADS + threadIdx.x) * PACK;
  if (first + PACK > count) {  // the last few elements
    for (int64 i = first; i < count; ++i) y[i] = float(x[i]) * factors[i / WIDTH];
    return;
  }
  Pack<PACK> pack = load_pack<PACK>(x + first);
  const float* factor = factors + first / WIDTH;
  int64 row_end = WIDTH - first % WIDTH;  // counted from this pack
#pragma unroll
  for (int i = 0; i < PACK; ++i) {
    if (i == row_end) ++factor, row_end += WIDTH;
    pack.at[i] = float(pack.at[i]) * *factor;
  }
  store_pack(y + first, pack);
}

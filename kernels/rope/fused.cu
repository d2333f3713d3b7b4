// Each thread turns a pack from a head's first half with its partner from the second half.
// HEADS and HALF (of the head size) are macros, so that dividing by them is cheap.
#include "../common/pack.cuh"

constexpr int PACKS_PER_HALF = HALF / PACK;
static_assert(HALF % PACK == 0, "every half must start aligned");

extern "C" __global__ void __launch_bounds__(THREADS)
rope(const scalar* x, const scalar* cos, const scalar* sin, scalar* y, int64 all_heads, int64 tokens) {
  const unsigned long long thread = int64(blockIdx.x) * THREADS + threadIdx.x;
  const unsigned long long head = thread / PACKS_PER_HALF, column = thread % PACKS_PER_HALF * PACK;
  if (head >= all_heads) return;

  const int64 first = head * 2 * HALF + column;
  auto low = load_pack<PACK>(x + first), high = load_pack<PACK>(x + first + HALF);
  // A token's heads share their angles, so most of these loads hit L1.
  const int64 angle = head / HEADS % tokens * HALF + column;
  const auto cosines = load_pack<PACK>(cos + angle), sines = load_pack<PACK>(sin + angle);
#pragma unroll
  for (int i = 0; i < PACK; ++i) {
    const float a = low.at[i], b = high.at[i], c = cosines.at[i], s = sines.at[i];
    low.at[i] = a * c - b * s;
    high.at[i] = a * s + b * c;
  }
  store_pack(y + first, low);
  store_pack(y + first + HALF, high);
}

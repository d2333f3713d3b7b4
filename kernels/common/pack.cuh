// The element type, and packs of elements that move in one instruction.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>

using scalar = SCALAR;
using int64 = long long;

constexpr int WARP = 32;
constexpr int WIDEST_PACK = 16 / sizeof(scalar);

// The alignment is what lets the compiler use a single wide load or store.
template <int N>
struct alignas(N * sizeof(scalar)) Pack {
  scalar at[N];
};

template <int N>
__device__ Pack<N> load_pack(const scalar* from) {
  return *reinterpret_cast<const Pack<N>*>(from);
}

template <int N>
__device__ void store_pack(scalar* to, Pack<N> pack) {
  *reinterpret_cast<Pack<N>*>(to) = pack;
}

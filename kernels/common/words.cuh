// A pack as the 32-bit words that were loaded. Given 16-bit elements, the compiler spends a register on each.
#pragma once
#include "pack.cuh"

__device__ inline float widen(unsigned word, int, float) { return __uint_as_float(word); }
__device__ inline float widen(unsigned word, int half, __half) { return __ushort_as_half(word >> 16 * half); }
__device__ inline float widen(unsigned word, int half, __nv_bfloat16) {
  return __uint_as_float(half ? word & 0xffff0000 : word << 16);
}

__device__ inline unsigned spread(float value) { return __float_as_uint(value); }
__device__ inline unsigned spread(__half value) { return 0x10001u * __half_as_ushort(value); }
__device__ inline unsigned spread(__nv_bfloat16 value) { return 0x10001u * __bfloat16_as_ushort(value); }

template <int N>
struct Words {
  static constexpr int PER_WORD = 4 / sizeof(scalar), COUNT = (N + PER_WORD - 1) / PER_WORD;
  alignas(4 * COUNT) unsigned word[COUNT];

  __device__ void fill(float value) {
    for (unsigned& bits : word) bits = spread(scalar(value));
  }

  __device__ void load(const scalar* from) {
    if constexpr (N < PER_WORD) word[0] = *reinterpret_cast<const unsigned short*>(from);
    else *this = *reinterpret_cast<const Words*>(from);
  }

  __device__ float operator[](int i) const { return widen(word[i / PER_WORD], i % PER_WORD, scalar()); }

  // The same words, as a value that is new to the compiler. Otherwise it widens them once, and holds the floats in
  // twice the registers until their last use. Each COPY is distinct from the other.
  template <int COPY>
  __device__ Words opaque_copy() const {
    // Row kernels have 1-D grids, so this is always 0. Unlike an empty asm, it is opaque to ptxas as well.
    const unsigned zero = COPY == 0 ? blockIdx.y : blockIdx.z;
    Words same = *this;
    for (unsigned& bits : same.word) bits ^= N > 1 && PER_WORD > 1 ? zero : 0;
    return same;
  }
};

// In one instruction. After a loop, the compiler stores a plain struct an element at a time.
template <int N>
__device__ void store_whole(scalar* to, Pack<N> pack) {
  const unsigned* word = reinterpret_cast<unsigned*>(&pack);
  if constexpr (sizeof(pack) == 16)
    asm("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(word[0]), "r"(word[1]), "r"(word[2]), "r"(word[3]));
  else store_pack(to, pack);
}

// From a word of eight 4-bit levels to the tensor cores' operands. packing.py has the format.
#pragma once

constexpr int GROUP = 128;
constexpr unsigned BF16_128S = 0x43004300;
constexpr float BIAS = 128 + 8;

// A level, put into the last bits of the bf16 number 128, is 128 + level. This gives a word's i-th two neighbours so.
// The compiler would spend two instructions on the mask and the 128s.
__device__ inline unsigned biased_pair(unsigned word, int i) {
  unsigned pair;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(pair) : "r"(word >> 4 * i), "r"(0x000f000f), "r"(BF16_128S));
  return pair;
}

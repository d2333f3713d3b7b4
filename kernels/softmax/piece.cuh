// A thread's logits, and their weights.
#pragma once
#include "../common/row_elements.cuh"
#include "normalizer.cuh"

// 16-bit logits take half the registers of their weights. So a block of a wide row keeps the logits,
// and computes each weight twice: then twice as many blocks fit on an SM.
constexpr bool KEEPS_LOGITS = IS_WIDE && sizeof(scalar) == 2 && PACK > 1;
constexpr int SPARE_REGISTERS = 8 + 8 * RAGGED;
constexpr int HELD_REGISTERS = KEEPS_LOGITS ? PACKS * PACK / 2 + SPARE_REGISTERS : PACKS * PACK + 8 * RAGGED;

// N packs of them. Those past the row's end count as masked.
template <int N>
struct Piece {
  Elements<N> x;
  float weights[Elements<N>::COUNT];  // exp(x - own.max)
  Normalizer own{LOWEST, 0};

  Piece() = default;
  __device__ Piece(const scalar* logits, RowShare share) : x(logits, share, -__int_as_float(0x7f800000)) {
#pragma unroll
    for (int i = 0; i < x.COUNT; ++i) own.max = fmaxf(own.max, x[i]);
#pragma unroll
    for (int i = 0; i < x.COUNT; ++i) own.sum += weights[i] = exponential((KEEPS_LOGITS ? x.template again<0>(i) : x[i]) - own.max);
  }

  __device__ float weight(int i) const { return KEEPS_LOGITS ? exponential(x.template again<1>(i) - own.max) : weights[i]; }

  // What turns these weights into probabilities.
  __device__ float scale(Normalizer row) const { return exponential(own.max - row.max) / row.sum; }
};

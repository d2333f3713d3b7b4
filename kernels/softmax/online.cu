// Online softmax: a maximum and a sum travel together, so a row needs one reduction, not two.
#include "../common/rows.cuh"
#include "../common/words.cuh"
#include "normalizer.cuh"

// Replaces each value by exp(value - their maximum).
template <int N>
__device__ Normalizer exponentiate(float (&values)[N]) {
  Normalizer own{LOWEST, 0};
#pragma unroll
  for (int i = 0; i < N; ++i) own.max = fmaxf(own.max, values[i]);
#pragma unroll
  for (int i = 0; i < N; ++i) own.sum += values[i] = exponential(values[i] - own.max);
  return own;
}

// Reads N of this thread's packs, from `column` on. Those past the row's end count as masked.
template <int N>
__device__ void read(const scalar* x, RowShare share, int64 column, float (&values)[N * PACK]) {
  Words<PACK> packs[N];
#pragma unroll
  for (int p = 0; p < N; ++p) {
    packs[p].fill(-__int_as_float(0x7f800000));
    if (column + p * CREW_STRIDE < share.reach) packs[p].load(x + share.start + column + p * CREW_STRIDE);
  }
#pragma unroll
  for (int i = 0; i < N * PACK; ++i) values[i] = packs[i / PACK][i % PACK];
}

template <int N>
__device__ void write(scalar* y, RowShare share, int64 column, const float (&values)[N * PACK], float scale) {
#pragma unroll
  for (int p = 0; p < N; ++p) {
    Pack<PACK> pack;
#pragma unroll
    for (int i = 0; i < PACK; ++i) pack.at[i] = values[p * PACK + i] * scale;
    if (column + p * CREW_STRIDE < share.reach) store_whole(y + share.start + column + p * CREW_STRIDE, pack);
  }
}

#if PACKS > 0
// The row stays in the team's registers: memory sees one read and one write.
ROW_KERNEL(PACKS * PACK)
softmax(const scalar* x, scalar* y, int64 rows, int64 width, float* board) {
  float values[PACKS * PACK];
  Normalizer own;
  const Normalizer row = reduce_row(rows, width, board, [&](RowShare share) {
    read<PACKS>(x, share, 0, values);
    return own = exponentiate(values);
  });
  write<PACKS>(y, RowShare(rows, width), 0, values, exponential(own.max - row.max) / row.sum);
}
#else
// The row is too wide for registers. The second pass runs backwards, to find the most still in L2.
ROW_KERNEL(UNLIMITED)
softmax(const scalar* x, scalar* y, int64 rows, int64 width, float*) {
  constexpr int IN_FLIGHT = 4, STEP = IN_FLIGHT * CREW_STRIDE;
  const RowShare share(rows, width);
  float values[IN_FLIGHT * PACK];
  Normalizer own{LOWEST, 0};
  int64 column = 0;
  for (; column < share.reach; column += STEP) {
    read<IN_FLIGHT>(x, share, column, values);
    own = own.merged(exponentiate(values));
  }
  const Normalizer row = merge_crew(own);
  for (column -= STEP; column >= 0; column -= STEP) {
    read<IN_FLIGHT>(x, share, column, values);
    const float max = exponentiate(values).max;
    write<IN_FLIGHT>(y, share, column, values, exponential(max - row.max) / row.sum);
  }
}
#endif

// Online softmax: a maximum and a sum travel together, so a row needs one reduction, not two.
#include "piece.cuh"

template <int N>
__device__ void write_probabilities(scalar* y, const Piece<N>& piece, RowShare share, Normalizer row) {
  const float scale = piece.scale(row);
  write_results<N>(y, share, [&](float* results, int first, int count, int64) {
#pragma unroll
    for (int i = 0; i < count; ++i) results[i] = piece.weight(first + i) * scale;
  });
}

#if PACKS > 0
// The row stays in registers: memory sees one read and one write.
ROW_KERNEL(HELD_REGISTERS)
softmax(const scalar* x, scalar* y, int64 rows, int64 width, float* partials) {
  Piece<PACKS> piece;
  const Normalizer row =
      reduce_row(rows, width, partials, Normalizer{LOWEST, 0}, [&](RowShare share) { return (piece = {x, share}).own; });
  write_probabilities(y, piece, RowShare(rows, width), row);
}
#else
ROW_KERNEL(UNLIMITED)
softmax(const scalar* x, scalar* y, int64 rows, int64 width, float*) {
  constexpr int IN_FLIGHT = 4;
  in_two_passes<IN_FLIGHT>(
      RowShare(rows, width), Normalizer{LOWEST, 0}, [&](RowShare share) { return Piece<IN_FLIGHT>(x, share).own; },
      [&](RowShare share, Normalizer row) { write_probabilities(y, Piece<IN_FLIGHT>(x, share), share, row); });
}
#endif

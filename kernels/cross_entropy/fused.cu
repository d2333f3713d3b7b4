// loss = log(sum(exp(x))) - x[target], and its gradient softmax(x) - one_hot(target).
// Both follow from a row's maximum and sum, so this is the online softmax with one more step at the end.
// The launcher also defines IGNORE_INDEX.
#include "../softmax/piece.cuh"

struct Target {
  int64 column;  // one that is safe to read
  bool ignored;
  float validity;  // 1 for a class, and NaN for no class

  __device__ Target(const int64* targets, RowShare share) {
    const int64 wanted = share.exists ? targets[share.row] : IGNORE_INDEX;
    const bool is_class = wanted >= 0 && wanted < share.width;
    column = is_class ? wanted : 0, ignored = wanted == IGNORE_INDEX, validity = is_class ? 1 : __int_as_float(0x7fffffff);
  }
};

// Only one pack of a row holds its target, so the others pay for a single comparison.
template <int N>
__device__ void write_gradient(scalar* d_logits, const Piece<N>& piece, RowShare share, Normalizer row, Target target) {
  const float scale = piece.scale(row) * target.validity;
  write_results<N>(d_logits, share, [&](float* results, int first, int count, int64 column) {
#pragma unroll
    for (int i = 0; i < count; ++i) results[i] = piece.weight(first + i) * scale;
    if (const unsigned long long place = target.column - column; place < count || target.ignored) [[unlikely]] {
#pragma unroll
      for (int i = 0; i < count; ++i) results[i] = target.ignored ? 0 : results[i] - (i == int(place));
    }
  });
}

ROW_KERNEL(PACKS > 0 ? HELD_REGISTERS + 8 : UNLIMITED)
cross_entropy(const scalar* logits, const int64* targets, float* losses, scalar* d_logits, int64 rows, int64 classes,
              float* partials) {
  const RowShare own(rows, classes);
  const Target target(targets, own);
#if PACKS > 0
  // The row stays in registers, those of several blocks if it is wide: memory sees one read and one write.
  Piece<PACKS> piece;
  const Normalizer row =
      reduce_row(rows, classes, partials, Normalizer{LOWEST, 0}, [&](RowShare share) { return (piece = {logits, share}).own; });
  write_gradient(d_logits, piece, own, row, target);
#else
  constexpr int IN_FLIGHT = 4;
  const Normalizer row = in_two_passes<IN_FLIGHT>(
      own, Normalizer{LOWEST, 0}, [&](RowShare share) { return Piece<IN_FLIGHT>(logits, share).own; },
      [&](RowShare share, Normalizer row) { write_gradient(d_logits, Piece<IN_FLIGHT>(logits, share), share, row, target); });
#endif
  if (own.exists && own.place == 0)
    losses[own.row] =
        target.ignored ? 0 : row.max - float(logits[own.row * classes + target.column]) + __logf(row.sum * target.validity);
}

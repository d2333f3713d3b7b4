// layer_norm if CENTERED, else rms_norm. The launcher also defines EPS.
#include "../common/row_elements.cuh"

#if CENTERED
// Of some of a row's elements. Merging these (Chan, Golub and LeVeque) needs one reduction,
// as mean(x^2) - mean(x)^2 does, but does not cancel.
struct Moments {
  float count, mean, squares;  // the squares of the distances from that mean

  __device__ Moments merged(Moments other) const {
    const float total = count + other.count, gap = other.mean - mean;
    const float step = gap * __fdividef(other.count, fmaxf(total, 1));
    return {total, mean + step, squares + other.squares + gap * (step * count)};
  }
};

// Agreeing on the mean first takes one division, where merging pair by pair takes one at each step.
template <int LANES>
__device__ Moments merge_lanes(Moments own) {
  if (LANES == 1) return own;
  const float count = sum_of_lanes<LANES>(own.count), first = __shfl_sync(~0u, own.mean, 0, LANES);
  const float mean = first + __fdividef(sum_of_lanes<LANES>(own.count * (own.mean - first)), fmaxf(count, 1));
  return {count, mean, sum_of_lanes<LANES>(own.squares + (own.mean - mean) * own.count * (own.mean - mean))};
}
#else
struct Moments {
  static constexpr float mean = 0;
  float squares;

  __device__ Moments merged(Moments other) const { return {squares + other.squares}; }
  __device__ Moments from_lane(int mask) const { return {__shfl_xor_sync(~0u, squares, mask)}; }
};
#endif

// Of the weight or the bias. For RAGGED rows these are tables, whose row for this one is aligned as it is; see shifted.py.
__device__ inline Words<PACK> load_parameters(const scalar* from, RowShare share, int count, int64 column) {
  if (RAGGED) from += -share.head % unsigned(PACK) * ((share.width + 2 * PACK - 1) / PACK * PACK + 1);
  Words<PACK> words;
  if (count < PACK) words.fill(from[column]);
  else words.load(from + column);
  return words;
}

// N of this thread's packs.
template <int N>
struct Piece {
  Elements<N> x;

  Piece() = default;
  __device__ Piece(const scalar* all_x, RowShare share) : x(all_x, share, 0) {}

  __device__ Moments moments(RowShare share) const {
    Moments own{};
#if CENTERED
#pragma unroll
    for (int i = 0; i < x.COUNT; i += i < N * PACK ? PACK : 1) own.count += x.exists(share, i) * (i < N * PACK ? PACK : 1);
#pragma unroll
    for (int i = 0; i < x.COUNT; ++i) own.mean += x[i];
    own.mean = __fdividef(own.mean, fmaxf(own.count, 1));
#endif
#pragma unroll
    for (int i = 0; i < x.COUNT; ++i) {
      const float distance = x.template again<0>(i) - (x.exists(share, i) ? own.mean : 0);  // missing elements are zeros
      own.squares += distance * distance;
    }
    return own;
  }

  __device__ void write(const scalar* weight, const scalar* bias, scalar* y, RowShare share, Moments row) const {
    const float scale = rsqrtf(__fdividef(row.squares, share.width) + EPS);
    write_results<N>(y, share, [&](float* results, int first, int count, int64 column) {
      const Words<PACK> weights = load_parameters(weight, share, count, column);
      const Words<PACK> biases = CENTERED ? load_parameters(bias, share, count, column) : Words<PACK>{};
#pragma unroll
      for (int i = 0; i < count; ++i) {
        const float weighted = (x.template again<1>(first + i) - row.mean) * scale * weights[i];
        results[i] = CENTERED ? weighted + biases[i] : weighted;
      }
    });
  }
};

#if PACKS > 0
// The row stays in registers: memory sees one read and one write.
ROW_KERNEL(PACKS * Words<PACK>::COUNT + 16 + 16 * RAGGED)
normalize(const scalar* x, const scalar* weight, const scalar* bias, scalar* y, int64 rows, int64 width, float* partials) {
  Piece<PACKS> piece;
  const Moments row =
      reduce_row(rows, width, partials, Moments{}, [&](RowShare share) { return (piece = {x, share}).moments(share); });
  piece.write(weight, bias, y, RowShare(rows, width), row);
}
#else
ROW_KERNEL(UNLIMITED)
normalize(const scalar* x, const scalar* weight, const scalar* bias, scalar* y, int64 rows, int64 width, float*) {
  constexpr int IN_FLIGHT = 4;
  in_two_passes<IN_FLIGHT>(
      RowShare(rows, width), Moments{}, [&](RowShare share) { return Piece<IN_FLIGHT>(x, share).moments(share); },
      [&](RowShare share, Moments row) { Piece<IN_FLIGHT>(x, share).write(weight, bias, y, share, row); });
}
#endif

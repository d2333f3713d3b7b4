// dx = y * (dy - dot(y, dy)), with the dot product and its use in one kernel.
#include "../common/row_elements.cuh"

struct Sum {
  float value;

  __device__ Sum merged(Sum other) const { return {value + other.value}; }
  __device__ Sum from_lane(int mask) const { return {__shfl_xor_sync(~0u, value, mask)}; }
};

// N of this thread's packs of both inputs.
template <int N>
struct Piece {
  Elements<N> dy, y;

  Piece() = default;
  __device__ Piece(const scalar* all_dy, const scalar* all_y, RowShare share) : dy(all_dy, share, 0), y(all_y, share, 0) {}

  __device__ Sum dot() const {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < y.COUNT; ++i) sum += y[i] * dy[i];
    return {sum};
  }

  __device__ void write(scalar* dx, RowShare share, Sum row_dot) const {
    write_results<N>(dx, share, [&](float* results, int first, int count, int64) {
#pragma unroll
      for (int i = 0; i < count; ++i) results[i] = y.template again<0>(first + i) * (dy.template again<0>(first + i) - row_dot.value);
    });
  }
};

#if PACKS > 0
// Both rows stay in registers: memory sees each byte once.
ROW_KERNEL(2 * PACKS * Words<PACK>::COUNT + 24 * RAGGED)
softmax_backward(const scalar* dy, const scalar* y, scalar* dx, int64 rows, int64 width, float* partials) {
  Piece<PACKS> piece;
  const Sum row_dot =
      reduce_row(rows, width, partials, Sum{0}, [&](RowShare share) { return (piece = {dy, y, share}).dot(); });
  piece.write(dx, RowShare(rows, width), row_dot);
}
#else
ROW_KERNEL(UNLIMITED)
softmax_backward(const scalar* dy, const scalar* y, scalar* dx, int64 rows, int64 width, float*) {
  constexpr int IN_FLIGHT = 2;
  in_two_passes<IN_FLIGHT>(
      RowShare(rows, width), Sum{0}, [&](RowShare share) { return Piece<IN_FLIGHT>(dy, y, share).dot(); },
      [&](RowShare share, Sum row_dot) { Piece<IN_FLIGHT>(dy, y, share).write(dx, share, row_dot); });
}
#endif

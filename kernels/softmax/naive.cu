// A block for each row, an element at a time, and two passes over memory.
#include "../common/rows.cuh"
#include "normalizer.cuh"

ROW_KERNEL(UNLIMITED) softmax_naive(const scalar* x, scalar* y, int64 rows, int64 width, float*) {
  const RowShare share(rows, width);
  const int64 start = share.row * width + share.place;
  x += start, y += start;
  Normalizer own{LOWEST, 0};
  for (int64 column = 0; column < share.reach; column += THREADS_PER_ROW) own = own.merged({float(x[column]), 1});
  const Normalizer row = merge_piece(own);
  for (int64 column = 0; column < share.reach; column += THREADS_PER_ROW)
    y[column] = __expf(float(x[column]) - row.max) / row.sum;
}

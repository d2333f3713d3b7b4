// A thread's elements of a row: how they get into its registers, and how their results get out.
#pragma once
#include "rows.cuh"
#include "words.cuh"
#if STAGED
#include "staged_rows.cuh"
#endif

// N packs, and then what it has of the row's ends. They stay in their storage type, which for 16-bit types halves
// the registers that they take.
template <int N>
struct Elements {
  static constexpr int COUNT = N * PACK + ENDS;
  Words<PACK> packs[N];
  float ends[ENDS + !ENDS];

  Elements() = default;
  __device__ Elements(const scalar* all_rows, RowShare share, float missing) {
#if STAGED
    const StagedRows staged(share);
    staged.load(all_rows);
    const scalar* row = staged.own;
#else
    const scalar* row = all_rows + share.row * share.width;
#endif
#pragma unroll
    for (int p = 0; p < N; ++p) {
      packs[p].fill(missing);
      if (share.has_pack(p)) packs[p].load(row + share.column_of_pack(p));
    }
#pragma unroll
    for (int e = 0; e < ENDS; ++e) ends[e] = share.has_end(e) ? float(row[share.column_of_end(e)]) : missing;
  }

  __device__ static bool exists(RowShare share, int i) {
    return i < N * PACK ? share.has_pack(i / PACK) : share.has_end(i - N * PACK);
  }

  __device__ float operator[](int i) const { return i < N * PACK ? packs[i / PACK][i % PACK] : ends[i - N * PACK]; }

  // For a later pass over them, which widens each anew, unless they are few enough to keep as floats.
  template <int PASS>
  __device__ float again(int i) const {
    if (N <= 2) return (*this)[i];
    return i < N * PACK ? packs[i / PACK].template opaque_copy<PASS>()[i % PACK] : ends[i - N * PACK];
  }
};

// `compute(results, first, count, column)` is called for each pack, and for each element of an end.
template <int N, class Compute>
__device__ void write_results(scalar* all_rows, RowShare share, Compute compute) {
  float results[PACK];
#if STAGED
  const StagedRows staged(share);
  scalar* row = staged.own;
#else
  scalar* row = all_rows + share.row * share.width;
#endif
#pragma unroll
  for (int p = 0; p < N; ++p) {
    if (!share.has_pack(p)) continue;
    compute(results, p * PACK, PACK, share.column_of_pack(p));
    Pack<PACK> pack;
#pragma unroll
    for (int i = 0; i < PACK; ++i) pack.at[i] = results[i];
    store_whole(row + share.column_of_pack(p), pack);
  }
#pragma unroll
  for (int e = 0; e < ENDS; ++e) {
    if (!share.has_end(e)) break;
    compute(results, N * PACK + e, 1, share.column_of_end(e));
    row[share.column_of_end(e)] = results[0];
  }
#if STAGED
  staged.store(all_rows);
#endif
}

// For a row too wide for registers, which is read twice, N packs at a time. `reduce(share)` gives a step's Partial,
// and `finish(share, whole)` gets the row's. The second pass runs backwards, to find the most still in L2.
template <int N, class Partial, class Reduce, class Finish>
__device__ Partial in_two_passes(RowShare share, Partial own, Reduce reduce, Finish finish) {
  constexpr int STEP = N * PACK_STRIDE;
  int64 column = 0;
  for (; column < share.width; column += STEP) own = own.merged(reduce(share.moved(column)));
  const Partial whole = merge_piece(own);
  for (column -= STEP; column >= 0; column -= STEP) finish(share.moved(column), whole);
  return whole;
}

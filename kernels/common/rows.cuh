// Reductions along rows. A row gets part of a warp, a block, or several blocks with a piece each (see pieces.py).
// The launcher defines THREADS_PER_ROW, THREADS (per block), PACK (elements per access), PACKS (per thread) and
// MAX_POLLS, RAGGED if PACK does not divide the width, STAGED for staged_rows.cuh, and SURE_PACKS, the packs that
// every thread of every row has.
#pragma once
#include "pack.cuh"

constexpr int PIECES = THREADS_PER_ROW > THREADS ? THREADS_PER_ROW / THREADS : 1;
constexpr int THREADS_PER_PIECE = THREADS_PER_ROW / PIECES;
constexpr int PACK_STRIDE = THREADS_PER_PIECE * PACK;  // the columns between two packs of one thread
static_assert((THREADS_PER_PIECE & (THREADS_PER_PIECE - 1)) == 0 && THREADS % WARP == 0, "rows must tile warps and blocks");

// Blocks that wait for each other, or hold much, keep DRAM busy only if several fit on an SM. So they get few
// registers to spare.
constexpr bool IS_WIDE = PIECES > 1 || (PACKS > 4 && PACK > 1);
constexpr int UNLIMITED = 0;
__device__ constexpr int blocks_per_sm(int held_registers) {
  const int by_registers = 65536 / THREADS / (held_registers + 16), by_threads = 1536 / THREADS;
  return !IS_WIDE || held_registers == UNLIMITED ? 0 : by_registers < by_threads ? by_registers : by_threads;
}
#define ROW_KERNEL(held_registers) extern "C" __global__ void __launch_bounds__(THREADS, blocks_per_sm(held_registers))

// Wide accesses must be aligned, and a row of 50,257 elements is not. So a RAGGED row has a body of whole, aligned
// packs, and two ends of less than a pack each, which the threads of its first piece take an element at a time.
constexpr int ENDS = RAGGED ? (2 * (PACK - 1) + THREADS_PER_PIECE - 1) / THREADS_PER_PIECE : 0;  // elements for each thread

// This thread's share of a piece of its row. Threads past the last row get an empty one, but still join the barriers.
struct RowShare {
  int64 row, width;
  int64 place;  // of this thread's first pack, in the body
  int64 body;   // its length
  int64 reach;  // from that place to the end of the body
  int head;     // the length of the first end
  bool exists;

  __device__ RowShare(int64 rows, int64 width, int piece = blockIdx.x % PIECES) : width(width) {
    row = (int64(blockIdx.x / PIECES) * THREADS + threadIdx.x) / THREADS_PER_PIECE, exists = row < rows;
    place = piece * PACKS * PACK_STRIDE + threadIdx.x % THREADS_PER_PIECE * PACK;
    head = RAGGED ? -(unsigned(row) * unsigned(width)) & (PACK - 1) : 0;
    body = !exists ? 0 : RAGGED ? (width - head) & -PACK : width;
    reach = body - place;
  }

  // For a row that is walked in steps.
  __device__ RowShare moved(int64 columns) const {
    RowShare later = *this;
    later.place += columns, later.reach -= columns;
    return later;
  }

  // Staged threads past the last row may work on whatever the stage holds, since none of that is stored.
  __device__ bool has_pack(int p) const {
    return p < SURE_PACKS ? STAGED || THREADS_PER_PIECE == THREADS || exists : p * PACK_STRIDE < reach;
  }
  __device__ int64 column_of_pack(int p) const { return head + place + p * PACK_STRIDE; }

  __device__ bool has_end(int e) const { return exists && place < PACK_STRIDE && index_of_end(e) < width - body; }
  __device__ int64 column_of_end(int e) const { return index_of_end(e) + (index_of_end(e) < head ? 0 : body); }
  __device__ static int index_of_end(int e) { return e * THREADS_PER_PIECE + threadIdx.x % THREADS_PER_PIECE; }
};

template <int LANES>
__device__ float sum_of_lanes(float value) {
#pragma unroll
  for (int mask = LANES / 2; mask > 0; mask /= 2) value += __shfl_xor_sync(~0u, value, mask);
  return value;
}

// A Partial is a few floats. It has `merged(other)`, and `from_lane(mask)` to fetch another lane's by shuffling,
// unless it has an overload of this.
template <int LANES, class Partial>
__device__ Partial merge_lanes(Partial partial) {
#pragma unroll
  for (int mask = LANES / 2; mask > 0; mask /= 2) partial = partial.merged(partial.from_lane(mask));
  return partial;
}

// Every thread gets its whole piece's result. Two calls need a barrier between them.
template <class Partial>
__device__ Partial merge_piece(Partial partial) {
  partial = merge_lanes<(THREADS_PER_PIECE < WARP ? THREADS_PER_PIECE : WARP)>(partial);
  if constexpr (THREADS_PER_PIECE > WARP) {
    constexpr int WARPS = THREADS_PER_PIECE / WARP;
    __shared__ Partial of_warp[THREADS / WARP];
    const int warp = threadIdx.x / WARP;
    if (threadIdx.x % WARP == 0) of_warp[warp] = partial;
    __syncthreads();
    partial = merge_lanes<WARPS>(of_warp[warp / WARPS * WARPS + threadIdx.x % WARPS]);
  }
  return partial;
}

// Two floats travel in one atomic, which halves the traffic.
template <class Partial>
__device__ void publish(Partial* place, Partial partial) {
  if constexpr (sizeof(Partial) == 8) {
    atomicExch(reinterpret_cast<unsigned long long*>(place), __builtin_bit_cast(unsigned long long, partial));
  } else {
    for (int i = 0; i < sizeof(Partial) / 4; ++i)
      atomicExch(reinterpret_cast<float*>(place) + i, reinterpret_cast<float*>(&partial)[i]);
  }
}

// Returns whether it has been published.
template <class Partial>
__device__ bool poll(Partial* place, Partial& seen) {
  auto& floats = reinterpret_cast<float(&)[sizeof(Partial) / 4]>(seen);
  if constexpr (sizeof(Partial) == 8) {
    seen = __builtin_bit_cast(Partial, atomicOr(reinterpret_cast<unsigned long long*>(place), 0));
  } else {
    for (int i = 0; i < sizeof(Partial) / 4; ++i) floats[i] = atomicAdd(reinterpret_cast<float*>(place) + i, 0.0f);
  }
  bool missing = false;
  for (float value : floats) missing |= isnan(value);
  return !missing;
}

__device__ constexpr int lanes_for(int count) { return count > 1 ? 2 * lanes_for((count + 1) / 2) : 1; }  // a power of two

// For one warp to call. It returns whether all partial results came in time.
template <class Partial>
__device__ bool merge_published(Partial* of_pieces, Partial nothing, Partial& merged) {
  Partial seen = nothing;
  bool complete = false;
  for (int polls = 0; !complete && polls <= MAX_POLLS; ++polls)
    complete = __all_sync(~0u, threadIdx.x >= PIECES || poll(of_pieces + threadIdx.x, seen));
  seen = merge_lanes<lanes_for(PIECES)>(seen);
  if (threadIdx.x == 0) merged = seen;
  return complete;
}

// `reduce(share)` reads a share into registers, and returns its Partial. The last call is for the thread's own share.
// `nothing` is the Partial of no elements.
template <class Partial, class Reduce>
__device__ Partial reduce_row(int64 rows, int64 width, float* partials, Partial nothing, Reduce reduce) {
  if constexpr (PIECES == 1) {
    return merge_piece(reduce(RowShare(rows, width)));
  } else {
    __shared__ Partial of_row;
    Partial* of_pieces = reinterpret_cast<Partial*>(partials) + blockIdx.x / PIECES * PIECES;
    for (int turn = 0;; ++turn) {  // past the first turn only if it has stopped polling
      const int piece = (blockIdx.x + turn) % PIECES;
      const Partial of_piece = merge_piece(reduce(RowShare(rows, width, piece)));
      if (threadIdx.x == 0) publish(of_pieces + piece, of_piece);
      const bool complete = threadIdx.x < WARP && turn % PIECES == 0 && merge_published(of_pieces, nothing, of_row);
      if (__syncthreads_or(complete) || turn == PIECES) return of_row;
    }
  }
}

// How a persistent block's consumers round a finished tile, and store it through shared memory.
#pragma once
#include "sm90_tile.cuh"
#include "sm90_tma.cuh"

constexpr int BOX_COLUMNS = ROW_BYTES / sizeof(scalar);
static_assert(!SWAPPED || (ALIGNED && sizeof(scalar) == 2), "only stmatrix and the TMA store a transposed tile");

__device__ inline Pack<2> round_pair(float first, float second) {
  Pack<2> pair{scalar(first), scalar(second)};
  if constexpr (sizeof(scalar) == 2) reinterpret_cast<unsigned&>(pair) = round_to_word(first, second);
  return pair;
}

// The TMA stores only rows that start on 16 bytes.
#if ALIGNED
using Output = TensorMap;
__device__ inline void prefetch_output(const Output& c) { c.prefetch(); }
#else
using Output = scalar*;
__device__ inline void prefetch_output(const Output&) {}
#endif

// A finished tile on its way out, in boxes that hold 128 bytes of a few rows of C. Each warp sends off its own 16
// rows, so that no warp waits for another. But of a transposed tile it takes a warpgroup to fill those 128 bytes.
struct Outbox {
  static constexpr int WARPS_PER_BOX = SWAPPED ? 4 : 1;
  static constexpr int BOX_N = !SWAPPED ? BOX_COLUMNS : TILE_N < 32 ? TILE_N : 32;  // columns of the tile in a box
  static constexpr int BOXES_PER_SLAB = (TILE_N + BOX_N - 1) / BOX_N, BOXES = SLABS * BOXES_PER_SLAB;
  using Box = char[SWAPPED ? 32 : WARP_ROWS][ROW_BYTES];
  using Buffers = Box[CONSUMER_WARPS / WARPS_PER_BOX][2];  // one box is stored while the next is written

  Buffers& buffers;
  const Output& c;
  const int m, n, warp, lane;
  int batch, top, left, next_box = BOXES, turn = 0;
  Pack<2> pairs[SLABS][ACCUMULATORS / 2];  // two for each quad

  __device__ void fill(Tile tile, const Totals& totals, const scalar* bias) {
    batch = tile.batch, top = tile.top, left = tile.left, next_box = 0;
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab)
#pragma unroll
      for (int pair = 0; pair < ACCUMULATORS / 2; ++pair) {
        float2 two{totals[slab][2 * pair], totals[slab][2 * pair + 1]};
        if (HAS_BIAS) add_bias(two, bias, top + row_of_quads(slab) + pair % 2 * 8, left + column_of_quad(pair / 2));
        pairs[slab][pair] = round_pair(two.x, two.y);
      }
  }

  __device__ void add_bias(float2& two, const scalar* bias, int row, int column) const {
    if (SWAPPED) {
      const float addend = bias[min(row, m - 1)];
      two.x += addend, two.y += addend;
    } else if (column + 1 < n) {
      const Pack<2> addends = load_pack<2>(bias + column);
      two.x += float(addends.at[0]), two.y += float(addends.at[1]);
    } else if (!ALIGNED && column < n) {
      two.x += float(bias[column]);
    }
  }

  // Unrolled, since registers cannot be indexed at run time.
  __device__ void send(int until_box) {
#pragma unroll
    for (int box = 0; box < BOXES; ++box) {
      if (box < next_box || box >= until_box) continue;
      // Where the boxes do not divide the tile, the last one overlaps its neighbour.
      const int slab = box / BOXES_PER_SLAB, start = min(box % BOXES_PER_SLAB * BOX_N, TILE_N - BOX_N);
      Box& buffer = buffers[warp / WARPS_PER_BOX][BOXES % 2 ? turn ^= 1 : box % 2];  // they alternate across tiles too
      if (ALIGNED && is_sender()) wait_for_stores<1>();
      sync_writers();
      write(buffer, &pairs[slab][start / 4]);
      store(buffer, c, top + top_of_slab(slab, 0) + warp / WARPS_PER_BOX * WARPS_PER_BOX * WARP_ROWS, left + start);
    }
    next_box = until_box;
  }

  __device__ bool is_sender() const { return warp % WARPS_PER_BOX == 0 && is_elected(); }

  __device__ void sync_writers() const {
    if constexpr (SWAPPED) sync_warpgroup(warp / 4);
    else __syncwarp();
  }

  __device__ static scalar* at(Box& buffer, int row, int column) {
    return reinterpret_cast<scalar*>(&buffer[row][column * int(sizeof(scalar)) ^ row % 8 * 16]);
  }

  __device__ void write(Box& buffer, const Pack<2>* from) const {
    const auto words = reinterpret_cast<const unsigned*>(from);
#pragma unroll
    for (int pair = 0; pair < BOX_N / 4; pair += SWAPPED ? 2 : sizeof(scalar) == 2 ? 4 : 1) {
      const int column = pair / 2 * 8;
      if constexpr (SWAPPED)
        store_two_transposed(at(buffer, column + lane % 8, warp % 4 * WARP_ROWS + lane / 8 % 2 * 8), words + pair);
      else if constexpr (sizeof(scalar) == 2) store_four_blocks(at(buffer, lane % 16, column + lane / 16 * 8), words + pair);
      else store_pack(at(buffer, pair % 2 * 8 + lane / 4, column + lane % 4 * 2), from[pair]);
    }
  }

  __device__ void store(Box& buffer, const TensorMap& to, int row, int column) const {
    publish_to_tma();
    sync_writers();
    if (is_sender()) store_box(buffer, to, batch, SWAPPED ? column : row, SWAPPED ? row : column);
  }

  // An element for each lane, so that a warp's stores are still contiguous.
  __device__ void store(Box& buffer, scalar* to, int first_row, int first_column) const {
    __syncwarp();
    to += (int64(batch) * m + first_row) * n + first_column;
#pragma unroll 4
    for (int row = 0; row < WARP_ROWS; ++row, to += n)
#pragma unroll
      for (int half = 0; half < BOX_COLUMNS; half += WARP)
        if (const int column = half + lane; first_row + row < m && first_column + column < n) to[column] = *at(buffer, row, column);
  }
};

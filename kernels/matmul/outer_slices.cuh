// A slice of A or B in shared memory, laid out for outer products: at each depth its elements lie side by side.
// Quads along K would serve too, but their registers would share a bank, and a fifth of the FMAs would wait a cycle.
#pragma once
#include "async_stages.cuh"

constexpr int QUAD = 4;

// Of LINES rows of A, or columns of B. `from` is the slice's first element, and `lines` and `depths` exist from there on.
template <int LINES, bool K_IS_CONTIGUOUS>
struct alignas(16) OuterSlice {
  scalar at[TILE_K][LINES];

  __device__ static int64 offset(int64 pitch, int64 line, int64 depth) { return depth * pitch + line; }
  __device__ void start_copies(const scalar* from, int64 pitch, int64 lines, int64 depths) {
    fetch<LINES>(at, from, pitch, depths, lines);
  }
  __device__ float element(int depth, int quad_start, int i) const { return load_pack<QUAD>(&at[depth][quad_start]).at[i]; }
};

// The copies transpose it, a word at a time. So 16-bit elements stay in pairs along K.
template <int LINES>
struct alignas(16) OuterSlice<LINES, true> {
  static constexpr int PER_WORD = 4 / sizeof(scalar), WORDS = TILE_K / PER_WORD;
  static constexpr int ACROSS = 8, DOWN = THREADS / ACROSS;  // a warp takes 8 words of 4 lines
  static_assert(WORDS % ACROSS == 0 && LINES % DOWN == 0, "the threads must tile the slice");
  scalar at[WORDS][LINES + QUAD][PER_WORD];  // padded, so that those words fall into different banks

  __device__ static int64 offset(int64 pitch, int64 line, int64 depth) { return line * pitch + depth; }
  __device__ void start_copies(const scalar* from, int64 pitch, int64 lines, int64 depths) {
    const int first_line = threadIdx.x / ACROSS, first_word = threadIdx.x % ACROSS;
    if ((ALIGNED || PER_WORD == 1) && lines >= LINES && depths >= TILE_K) {
      from += offset(pitch, first_line, first_word * PER_WORD);
#pragma unroll
      for (int line = 0; line < LINES; line += DOWN, from += DOWN * pitch)
#pragma unroll
        for (int word = 0; word < WORDS; word += ACROSS)
          copy_word_async(at[first_word + word][first_line + line], from + word * PER_WORD);
      return;
    }
#pragma unroll 1
    for (int line = first_line; line < LINES; line += DOWN)
#pragma unroll
      for (int ahead = 0; ahead < TILE_K; ahead += ACROSS) {
        const int depth = first_word + ahead;
        const bool inside = line < lines && depth < depths;
        scalar* to = &at[depth / PER_WORD][line][depth % PER_WORD];
        if constexpr (PER_WORD == 1) copy_word_async(to, from + offset(pitch, line, depth), inside ? 4 : 0);
        else *to = inside ? from[offset(pitch, line, depth)] : scalar(0.0f);
      }
  }
  __device__ float element(int depth, int quad_start, int i) const {
    return load_pack<QUAD * PER_WORD>(at[depth / PER_WORD][quad_start]).at[i * PER_WORD + depth % PER_WORD];
  }
};

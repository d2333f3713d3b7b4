// How tiles of tokens enter and leave shared memory through the TMA. The launcher defines CONSUMERS, the warpgroups
// that multiply. Tensors are [heads, tokens, HEAD_SIZE]: beyond them the TMA reads 0 and writes nothing.
#pragma once
#include "sm90_products.cuh"
#include "../matmul/sm90_warps.cuh"

constexpr int CONSUMER_WARPS = CONSUMERS * WARPGROUP / WARP, BLOCK_ROWS = CONSUMERS * WARPGROUP_ROWS;

// The barriers of a ring of buffers. Both sides count the tiles that have passed, and tile n lies in slot n % SLOTS.
// A lane that reads a slot itself, and not through wgmma, must also release it itself: those are RELEASING_LANES.
template <int SLOTS, int RELEASING_LANES = 1>
struct Ring {
  Barrier full[SLOTS], empty[SLOTS];

  __device__ void init() {
    for (int slot = 0; slot < SLOTS; ++slot) full[slot].init(1), empty[slot].init(CONSUMER_WARPS * RELEASING_LANES);
    publish_to_tma();
  }

  // For the thread that loads. Waits until the slot is free, and gives the barrier on which its bytes are to land.
  __device__ Barrier& claim(unsigned n, int bytes) {
    empty[n % SLOTS].wait(n / SLOTS % 2 ^ 1);
    full[n % SLOTS].arrive_expecting(bytes);
    return full[n % SLOTS];
  }

  // These two are for every consumer warp to call.
  __device__ void wait(unsigned n) { full[n % SLOTS].wait(n / SLOTS % 2); }
  __device__ void release(unsigned n) {
    if (lane() < RELEASING_LANES) empty[n % SLOTS].arrive();
  }
};

template <int ROWS>
__device__ void load_tokens(Boxes<ROWS>& to, const TensorMap& from, int head, int top, Barrier& landed) {
#pragma unroll
  for (int box = 0; box < to.COUNT; ++box) load_box(to.at[box], from, head, top, box * BOX_COLUMNS, landed);
}

template <int ROWS, int SLOTS>
__device__ void load_into_ring(Ring<SLOTS>& ring, Boxes<ROWS> (&slots)[SLOTS], unsigned n, const TensorMap& from, int head, int top) {
  load_tokens(slots[n % SLOTS], from, head, top, ring.claim(n, sizeof(Boxes<ROWS>)));
}

// Writes a warp's rows from row `top` on, as the TMA and wgmma read them. The swizzle moves each 16 bytes of a row.
template <int ROWS, int COLUMNS>
__device__ void write_rows(Boxes<ROWS, COLUMNS>& to, int top, const Operand<COLUMNS>& rows) {
#pragma unroll
  for (int left = 0; left < COLUMNS; left += 16) {
    const int chunk = (left % BOX_COLUMNS / 8 + lane() / 16) ^ lane() % 8;
    store_four_blocks(&to.at[left / BOX_COLUMNS][top + lane() % 16][16 * chunk], &rows.at[left / 4]);
  }
}

// Each warp sends off its own results, so that none waits for another. It must `wait_for_stores` before it exits.
template <class Write, class Send>
__device__ void through_outbox(Write write, Send send) {
  if (lane() == 0) wait_for_stores<0>();  // the outbox is free
  __syncwarp();
  write();
  publish_to_tma();
  __syncwarp();
  if (lane() == 0) send();
  __syncwarp();
}

__device__ inline void send_rows(const TensorMap& to, const Accumulator<HEAD>& rows, Boxes<WARP_ROWS>& outbox, int head, int top) {
  Operand<HEAD> pairs;
  round_into(pairs, rows);
  through_outbox([&] { write_rows(outbox, 0, pairs); }, [&] {
    for (int box = 0; box < outbox.COUNT; ++box) store_box(outbox.at[box], to, head, top, box * BOX_COLUMNS);
  });
}

// Adds each float of `from` to its place in `to`, atomically.
template <class Floats>
__device__ void add_floats(Floats* to, const Floats& from) {
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;\n"
               "cp.async.bulk.commit_group;" ::"l"(to), "r"(shared_address(&from)), "n"(sizeof(from)) : "memory");
}

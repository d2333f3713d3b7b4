// All three gradients in the five products that they need, as in FlashAttention-3 (Shah et al., 2024). A block keeps
// a tile of keys and values, and a producer streams the queries past them. dk and dv stay in the consumers'
// registers. Only dS goes through shared memory, since dq sums it over both consumers' keys.
#include "../attention/schedule.cuh"
#include "../attention/sm90_roles.cuh"
#include "dq_sums.cuh"
#include "gradients.cuh"

static_assert(CONSUMER_WARPS == TILE_WARPS);

// Whether the rounded weights fit in the registers while dS is still being computed from the exact ones.
constexpr bool EARLY_DV = QUERIES <= 64;

union Outbox {
  WarpSums dq;
  Boxes<WARP_ROWS> rows;  // of dk and dv, at the end
};

struct Shared {
  Boxes<BLOCK_ROWS> k[1], v[1];
  Boxes<QUERIES> q[STAGES], grad[STAGES];
  Boxes<BLOCK_ROWS, QUERIES> d_scores[2];  // one consumer may write the next while the other still reads this one
  Outbox outboxes[CONSUMER_WARPS];
  Statistics<QUERIES> statistics[STAGES];
  Ring<1> k_ring, v_ring;
  Ring<STAGES, WARP> ring;
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

// The warpgroup's square of dS @ k. Both have a row for each key, and so neither is contiguous along the sum.
__device__ inline void start_dq(Accumulator<SQUARE>& total, const Boxes<BLOCK_ROWS, QUERIES>& d_scores, const Boxes<BLOCK_ROWS>& k,
                                int warpgroup) {
  const auto a = describe(d_scores.at[square_top(warpgroup) / BOX_COLUMNS], d_scores.BOX_BYTES);
  const auto b = describe(k.at[square_left(warpgroup) / BOX_COLUMNS], k.BOX_BYTES);
  begin_wgmmas();
#pragma unroll
  for (int key = 0; key < BLOCK_ROWS; key += 16)
    wgmma_transposed(total.at, a + d_scores.offset(key, 0), b + k.offset(key, 0), key > 0);
  commit_wgmmas();
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
attention_backward_overlapped(const __grid_constant__ TensorMap grad, const __grid_constant__ TensorMap q,
                              const __grid_constant__ TensorMap k, const __grid_constant__ TensorMap v,
                              const __grid_constant__ TensorMap dk, const __grid_constant__ TensorMap dv, const float* shifts,
                              const float* deltas, TileSums* dq_sums, int64 kv_heads, int64 tokens, int64 padded_tokens) {
  extern __shared__ __align__(SWIZZLE_BYTES) char memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  const Place place = locate<BLOCK_ROWS>(kv_heads, tokens, false);
  const QueryWalk<QUERIES> walk(place.head, place.top, tokens);
  auto first_query = [&](unsigned step) { return walk.head(step) * padded_tokens + walk.left(step); };
  if (threadIdx.x == 0) shared.k_ring.init(), shared.v_ring.init(), shared.ring.init();
  if (threadIdx.x == WARP) k.prefetch(), v.prefetch(), q.prefetch(), grad.prefetch();
  __syncthreads();

  auto produce = [&] {
    load_into_ring(shared.k_ring, shared.k, 0, k, place.head, place.top);
    load_into_ring(shared.v_ring, shared.v, 0, v, place.head, place.top);
#pragma unroll 1
    for (unsigned step = 0; step < walk.steps(); ++step) {
      Statistics<QUERIES>& statistics = shared.statistics[step % STAGES];
      Barrier& landed = shared.ring.claim(step, 2 * sizeof(Boxes<QUERIES>) + sizeof(statistics));
      load_tokens(shared.q[step % STAGES], q, walk.head(step), walk.left(step), landed);
      load_tokens(shared.grad[step % STAGES], grad, walk.head(step), walk.left(step), landed);
      load_bytes(statistics.shifts, shifts + first_query(step), sizeof(statistics.shifts), landed);
      load_bytes(statistics.deltas, deltas + first_query(step), sizeof(statistics.deltas), landed);
    }
  };
  specialize<CONSUMERS, PRODUCER_REGISTERS>(produce, [&](int warp) {
    const int warpgroup = warp / 4, top = place.top + warp * WARP_ROWS;
    Outbox& outbox = shared.outboxes[warp];
    Accumulator<HEAD> key_total = {}, value_total = {};
    shared.k_ring.wait(0), shared.v_ring.wait(0);

    // Each product starts as soon as it can, so that the arithmetic which follows runs beside it.
#pragma unroll 1
    for (unsigned step = 0; step < walk.steps(); ++step) {
      const int slot = step % STAGES;
      Accumulator<QUERIES> scores, gradients;
      Operand<QUERIES> weights, d_scores;
      auto start_dv = [&] {
        round_into(weights, scores);
        start_adding_weighted(value_total, weights, shared.grad[slot]);
      };
      shared.ring.wait(step);
      start_dot_products(scores, shared.k[0], warpgroup, shared.q[slot]);
      start_dot_products(gradients, shared.v[0], warpgroup, shared.grad[slot]);

      wait_for<1>(scores);
      mask_keys(scores, top, walk.left(step), tokens);
      shared.statistics[slot].weigh(scores);
      if (EARLY_DV) start_dv();
      else pin(scores.at), shared.k_ring.wait(0);  // ends at once, but keeps ptxas from moving the next wait above the exps

      wait_for<EARLY_DV>(gradients);
      shared.statistics[slot].differentiate(gradients, scores);
      round_into(d_scores, gradients);
      write_rows(shared.d_scores[step % 2], warp * WARP_ROWS, d_scores);
      if (!EARLY_DV) start_dv();
      publish_to_tma();  // and so to wgmma
      meet_at(1);  // both halves of dS are there

      Accumulator<SQUARE> dq;
      start_dq(dq, shared.d_scores[step % 2], shared.k[0], warpgroup);
      start_adding_weighted(key_total, d_scores, shared.q[slot]);
      wait_for<1>(dq);
      through_outbox([&] { outbox.dq.write(dq); },
                     [&] { add_floats(&dq_sums[first_query(step) / unsigned(QUERIES)][warp], outbox.dq); });
      wait_for<0>(key_total), pin(value_total.at);
      shared.ring.release(step);
    }

    scale_rows(key_total, SCALE, SCALE);
    send_rows(dv, value_total, outbox.rows, place.head, top);
    send_rows(dk, key_total, outbox.rows, place.head, top);
  });
}

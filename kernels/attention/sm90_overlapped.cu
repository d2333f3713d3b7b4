// Step 3: the softmax hides behind the products, as in FlashAttention-3 (Shah et al., 2024). One block per SM walks
// over tiles of queries, and a producer loads ahead for it. Each consumer weighs one tile of keys while the
// values of the tile before are added. The consumers also take turns, so one's softmax meets another's products.
#include "schedule.cuh"
#include "sm90_roles.cuh"
#include "softmax.cuh"

struct Shared {
  Boxes<BLOCK_ROWS> q[2];  // the next tile's queries arrive while this one's are in use
  Boxes<KEYS> k[STAGES], v[STAGES];
  Boxes<WARP_ROWS> outboxes[CONSUMER_WARPS];
  Ring<2> q_ring;
  Ring<STAGES> k_ring, v_ring;
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

// Under a causal mask a block takes a late tile and its early mirror image, so that all have equally much to do.
// `work` also gets how many tiles of queries and of keys came before, which are their numbers in the rings.
template <class Work>
__device__ void for_each_tile(int heads, int tokens, Work work) {
  const unsigned tiles = ceil_div(tokens, BLOCK_ROWS), shares = CAUSAL ? ceil_div(tiles, 2) : tiles;
  unsigned q_count = 0, kv_count = 0;
  for (unsigned share = blockIdx.x; share < heads * shares; share += gridDim.x) {
    const int early = share % shares, late = CAUSAL ? tiles - 1 - early : early;
#pragma unroll 1
    for (int tile = late;; tile = early) {
      const int steps = steps_over_keys<BLOCK_ROWS, KEYS>(tile * BLOCK_ROWS, tokens);
      work(Place{int(share / shares), tile * BLOCK_ROWS}, steps, q_count, kv_count);
      q_count += 1, kv_count += steps;
      if (tile == early) break;
    }
  }
}

// One token goes round the consumers, and only its holder starts products. Each waits at a barrier of its own.
struct Turns {
  const int consumer;

  __device__ void take() const { meet_at(1 + consumer); }
  __device__ void pass_on() const { pass_by(1 + (consumer + 1) % CONSUMERS); }
};

// The unnormalised output of a warpgroup's queries. Its tiles of keys are numbers `first` and on in the rings.
__device__ inline void attend(Accumulator<HEAD>& total, OnlineSoftmax& softmax, Shared& shared, const Boxes<BLOCK_ROWS>& q,
                              Turns turns, unsigned first, int steps, int top, int tokens) {
  Accumulator<KEYS> scores;
  Operand<KEYS> weights;
  auto weigh = [&](int step) {
    shared.k_ring.release(first + step);
    mask(scores, top, step * KEYS, tokens);
    softmax.weigh(scores);
    pin(scores.at);
  };

  shared.k_ring.wait(first);
  turns.take();
  start_dot_products(scores, q, turns.consumer, shared.k[first % STAGES]);
  turns.pass_on();
  wait_for<0>(scores);
  weigh(0);
  round_into(weights, scores);
  shared.v_ring.wait(first);

  unsigned n = first;  // the tile whose weights are waiting for their values
  for (int step = 1; step < steps; ++step, ++n) {
    shared.k_ring.wait(n + 1);
    turns.take();
    start_dot_products(scores, q, turns.consumer, shared.k[(n + 1) % STAGES]);
    start_adding_weighted(total, weights, shared.v[n % STAGES]);
    turns.pass_on();

    wait_for<1>(scores);
    weigh(step);
    shared.v_ring.wait(n + 1);  // here, since its loop keeps ptxas from moving the next wait above the softmax
    wait_for<0>(total);
    shared.v_ring.release(n);
    softmax.rescale(total);
    round_into(weights, scores);
  }

  start_adding_weighted(total, weights, shared.v[n % STAGES]);
  wait_for<0>(total);
  shared.v_ring.release(n);
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
attention_overlapped(const __grid_constant__ TensorMap q, const __grid_constant__ TensorMap k, const __grid_constant__ TensorMap v,
                     const __grid_constant__ TensorMap out, float* logsumexp, int64 heads, int64 tokens) {
  extern __shared__ __align__(SWIZZLE_BYTES) char memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  if (threadIdx.x == 0) shared.q_ring.init(), shared.k_ring.init(), shared.v_ring.init();
  if (threadIdx.x == WARP) q.prefetch(), k.prefetch(), v.prefetch();
  __syncthreads();

  auto produce = [&] {
    for_each_tile(heads, tokens, [&](Place place, int steps, unsigned q_count, unsigned kv_count) {
      load_into_ring(shared.q_ring, shared.q, q_count, q, place.head, place.top);
#pragma unroll 1
      for (int step = 0; step < steps; ++step) {
        load_into_ring(shared.k_ring, shared.k, kv_count + step, k, place.head / GROUP, step * KEYS);
        load_into_ring(shared.v_ring, shared.v, kv_count + step, v, place.head / GROUP, step * KEYS);
      }
    });
  };
  specialize<CONSUMERS, PRODUCER_REGISTERS>(produce, [&](int warp) {
    const Turns turns{warp / 4};
    if (turns.consumer == CONSUMERS - 1) turns.pass_on();  // so the first one begins
    for_each_tile(heads, tokens, [&](Place place, int steps, unsigned q_count, unsigned kv_count) {
      const int top = place.top + warp * WARP_ROWS;
      Accumulator<HEAD> total = {};
      OnlineSoftmax softmax;
      shared.q_ring.wait(q_count);
      attend(total, softmax, shared, shared.q[q_count % 2], turns, kv_count, steps, top, tokens);
      shared.q_ring.release(q_count);
      softmax.finish(total, logsumexp, tokens, place.head, top);
      send_rows(out, total, shared.outboxes[warp], place.head, top);
    });
    if (turns.consumer == 0) turns.take();  // so no barrier is left half full
  });
}

// Hopper's tensor memory accelerator (TMA), and the barriers on which its copies complete.
#pragma once
#include "tiles.cuh"

struct alignas(64) TensorMap {
  char opaque[128];

  __device__ void prefetch() const { asm volatile("prefetch.tensormap [%0];" ::"l"(this)); }
};

struct Barrier {
  unsigned long long state;

  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals));
  }

  // The phase then ends once this many bytes have landed.
  __device__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  __device__ void arrive() { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory"); }

  // Arrives at this barrier's twin in the given block of the cluster.
  __device__ void arrive_in(int block) {
    asm volatile(
        "{ .reg .b32 twin;\n"
        "mapa.shared::cluster.u32 twin, %0, %1;\n"
        "mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::"r"(shared_address(this)), "r"(block) : "memory");
  }

  // Waits for the end of the phase with this parity. On a new barrier, parity 1 counts as ended.
  __device__ void wait(int parity) {
    for (int ended = 0; !ended;)
      asm volatile(
          "{ .reg .pred ended;\n"
          "mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;\n"
          "selp.b32 %0, 1, 0, ended; }" : "=r"(ended) : "r"(shared_address(this)), "r"(parity) : "memory");
  }
};

// Waits for the cluster's threads that have not exited. It publishes none of their writes, which would take a fence.
__device__ inline void sync_cluster() { asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory"); }

// Makes this thread's writes to shared memory visible to the TMA.
__device__ inline void publish_to_tma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Makes new barriers visible to the TMA, and after `sync_cluster` to the other blocks.
__device__ inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  publish_to_tma();
}

// Loads one box. Outside the tensor it reads 0.
__device__ inline void load_box(void* to, const TensorMap& map, int batch, int row, int column, Barrier& landed) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];"
               ::"r"(shared_address(to)), "l"(&map), "r"(column), "r"(row), "r"(batch), "r"(shared_address(&landed))
               : "memory");
}

// The same, into each block of the cluster that has its bit in `blocks`.
__device__ inline void multicast_box(void* to, const TensorMap& map, int batch, int row, int column, Barrier& landed, short blocks) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
               " [%0], [%1, {%2, %3, %4}], [%5], %6;"
               ::"r"(shared_address(to)), "l"(&map), "r"(column), "r"(row), "r"(batch), "r"(shared_address(&landed)), "h"(blocks)
               : "memory");
}

// Contiguous bytes need no tensor map.
__device__ inline void load_bytes(void* to, const void* from, int bytes, Barrier& landed) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               ::"r"(shared_address(to)), "l"(from), "r"(bytes), "r"(shared_address(&landed)) : "memory");
}

// Writes four floats to the twin of `to` in the given block of the cluster. They land on the twin of the barrier.
__device__ inline void send_quad(float4* to, const float* from, int block, Barrier& landed) {
  asm volatile("{ .reg .b32 twin, barrier;\n"
               "mapa.shared::cluster.u32 twin, %0, %2;\n"
               "mapa.shared::cluster.u32 barrier, %1, %2;\n"
               "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [twin], {%3, %4, %5, %6}, [barrier]; }"
               ::"r"(shared_address(to)), "r"(shared_address(&landed)), "r"(block),
               "f"(from[0]), "f"(from[1]), "f"(from[2]), "f"(from[3])
               : "memory");
}

// Each lane gives the address of one row of an 8 x 8 block of 16-bit values, and a pair of values from each block.
__device__ inline void store_four_blocks(void* row, const unsigned* pairs) {
  asm volatile("stmatrix.sync.aligned.x4.m8n8.shared.b16 [%0], {%1, %2, %3, %4};"
               ::"r"(shared_address(row)), "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3]) : "memory");
}

__device__ inline void store_two_transposed(void* row, const unsigned* pairs) {
  asm volatile("stmatrix.sync.aligned.x2.m8n8.trans.shared.b16 [%0], {%1, %2};"
               ::"r"(shared_address(row)), "r"(pairs[0]), "r"(pairs[1]) : "memory");
}

// Stores one box, less what lies outside the tensor.
__device__ inline void store_box(const void* from, const TensorMap& map, int batch, int row, int column) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];\n"
               "cp.async.bulk.commit_group;"
               ::"r"(shared_address(from)), "l"(&map), "r"(column), "r"(row), "r"(batch) : "memory");
}

// Waits until all but this thread's last PENDING stores have read their shared memory.
template <int PENDING>
__device__ void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

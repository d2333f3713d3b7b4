// cp.async: copies from global to shared memory that pass no register, as every GPU from sm_80 on has them.
#pragma once

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Fills 16 bytes: that many from memory, and the rest with zeros.
__device__ inline void copy_async(void* to, const void* from, int bytes = 16) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(bytes) : "memory");
}

// The same for 4 bytes. They pass through L1, where the copies of their neighbours find the rest of the line.
__device__ inline void copy_word_async(void* to, const void* from, int bytes = 4) {
  asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], 4, %2;" ::"r"(shared_address(to)), "l"(from), "r"(bytes)
               : "memory");
}

// Closes a group of this thread's copies. An empty group counts too, so that a wait can rely on their number.
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but the last PENDING groups.
template <int PENDING>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// A block of CONSUMERS warpgroups and a producer, and how the consumers keep in step.
#pragma once
#include "sm90_copies.cuh"

constexpr int THREADS = (CONSUMERS + 1) * WARPGROUP;
constexpr int PRODUCER_REGISTERS = CONSUMERS == 2 ? 24 : 32;  // which leaves each consumer 240 or 160

// A named barrier, at which two warpgroups meet. Number 0 is that of __syncthreads.
__device__ inline void meet_at(int barrier) { asm volatile("bar.sync %0, %1;" ::"r"(barrier), "n"(2 * WARPGROUP) : "memory"); }

// Counts as there, and goes on without waiting for the other.
__device__ inline void pass_by(int barrier) { asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "n"(2 * WARPGROUP) : "memory"); }

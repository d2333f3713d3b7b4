// A tile's walk along K, as its producer and its consumers see it. The ring runs on from one tile into the next.
#pragma once
#include "sm90_stage.cuh"

struct Pipeline {
  Stage (&stages)[STAGES];
  Ring& ring;
  Cursor at;

  // For one thread to call.
  __device__ void produce(const Operands& operands, Tile tile, int first_step, int end_step) {
#pragma unroll 1
    for (int step = first_step; step < end_step; ++step, at.advance())
      operands.start_fetching(stages[at.stage], tile, step, ring.claim(at));
  }

  // For a whole warpgroup to call. `meanwhile(is_last)` runs once in each step, beside its products.
  template <class Meanwhile>
  __device__ void multiply(Totals& totals, int warpgroup, int steps, Meanwhile meanwhile) {
    __builtin_assume(steps > 0);  // with a way around the loop, ptxas may make each wgmma wait for the last
    int previous = 0;
#pragma unroll 1
    for (int step = 0; step < steps; ++step, at.advance()) {
      ring.wait(at);
      start_multiplying(totals, stages[at.stage], warpgroup, step > 0);
      wait_for_wgmmas<1>();  // this stage stays in flight, so that the tensor cores never drain
      if (step > 0) ring.release(previous);
      previous = at.stage;
      meanwhile(step + 1 == steps);
    }
    wait_for(totals);
    ring.release(previous);
  }
};

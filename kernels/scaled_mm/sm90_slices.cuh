// fp8 on the GEMM's stages. The TMA moves pairs of fp8 values as 16-bit elements, so a stage is 128 products deep:
// just the slice whose sum may stay in the tensor cores. The launcher defines PART_N, and WHOLE_TILES if every
// tile has all its columns inside C, and starts on an even one.
#pragma once
#include "../matmul/sm90_pipeline.cuh"

// A slice's sum needs registers beside the totals. For a wide tile there is room for only a part of it.
constexpr int PARTS = TILE_N / PART_N, PER_PART = ACCUMULATORS / PARTS;

__device__ inline void wgmma_fp8(float (&total)[PER_PART], unsigned long long a, unsigned long long b, int accumulate) {
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %2, 0;\n"
               "wgmma.mma_async.sync.aligned.m64n" TEXT(PART_N) "k32.f32.e4m3.e4m3"
               " {" JOIN(REGISTERS_, PART_N) "}, %0, %1, keep, 1, 1; }"
               : "+l"(a), "+l"(b), "+r"(accumulate), JOIN(BIND_, PART_N));
}

// While this warpgroup promotes, the tensor cores work for the others.
__device__ inline void add_slices(Totals& totals, Pipeline& pipeline, int warpgroup, int steps) {
  float of_slice[PER_PART];
#pragma unroll 1
  for (int step = 0; step < steps; ++step, pipeline.at.advance()) {
    const Stage& stage = pipeline.stages[pipeline.at.stage];
    const auto a = describe(stage.a[top_of_slab(0, warpgroup)]), b = describe(stage.b);
    pipeline.ring.wait(pipeline.at);
#pragma unroll
    for (int turn = 0; turn < SLABS * PARTS; ++turn) {
      const int slab = turn / PARTS, part = turn % PARTS;
      pin(of_slice);
      begin_wgmmas();
#pragma unroll
      for (int depth = 0; depth < ROW_BYTES; depth += 32)
        wgmma_fp8(of_slice, advanced(a, top_of_slab(slab, 0) * ROW_BYTES + depth),
                  advanced(b, PART_N * part * ROW_BYTES + depth), depth > 0);
      commit_wgmmas();
      wait_for_wgmmas<0>();
      pin(of_slice);
      if (turn + 1 == SLABS * PARTS) pipeline.ring.release(pipeline.at.stage);
#pragma unroll
      for (int i = 0; i < PER_PART; ++i) totals[slab][part * PER_PART + i] += of_slice[i];
    }
  }
}

// Those of one tile. Beyond C the last one repeats, for results that are never stored.
struct Scales {
  float of_rows[SLABS][2];
  const float* of_columns;
  int last_column;

  // To be called before the tile's products, which hide the latency. The columns' wait in L1, and take no registers.
  __device__ Scales(const float* scale_a, const float* scale_b, Tile tile, int m, int n)
      : of_columns(scale_b + tile.left), last_column(n - 1 - tile.left) {
#pragma unroll
    for (int i = 0; i < 2 * SLABS; ++i) of_rows[i / 2][i % 2] = scale_a[min(int(tile.top) + row_of_quads(i / 2) + i % 2 * 8, m - 1)];
    asm volatile("prefetch.global.L1 [%0];" ::"l"(of_columns + min(int(threadIdx.x % WARP) * TILE_N / WARP, last_column)));
  }

  __device__ void apply(Totals& totals) const {
#pragma unroll
    for (int quad = 0; quad < ACCUMULATORS / 4; ++quad) {
      const int column = column_of_quad(quad);
      const float2 pair = WHOLE_TILES ? *reinterpret_cast<const float2*>(of_columns + column)
                                      : float2{of_columns[min(column, last_column)], of_columns[min(column + 1, last_column)]};
#pragma unroll
      for (int i = 0; i < 4 * SLABS; ++i) {
        float& total = totals[i / 4][4 * quad + i % 4];
        total = total * of_rows[i / 4][i / 2 % 2] * (i % 2 ? pair.y : pair.x);
      }
    }
  }
};

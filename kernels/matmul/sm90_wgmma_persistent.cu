// One block per SM walks over tiles. Its warpgroups specialise: a producer keeps a ring of stages full
// through the TMA, running ahead into the next tile while two consumers multiply and store.
// The blocks of a cluster take tiles above one another, and each fetches a share of their common B for all.
#include "sm90_tma.cuh"
#include "sm90_wgmma.cuh"

constexpr int WARPGROUP = 128, CONSUMERS = 2, CONSUMER_WARPS = CONSUMERS * WARPGROUP / WARP;
constexpr int TILE_M = 64 * CONSUMERS, TILE_K = ROW_BYTES / sizeof(scalar);
constexpr int B_BOXES = TILE_N / 64, WARP_ROWS = 16, BOX_COLUMNS = ROW_BYTES / sizeof(scalar);

struct Stage {
  char a[TILE_M][ROW_BYTES];
  char b[B_BOXES][64][ROW_BYTES];  // a box holds 64 columns of B
};

struct Shared {
  Stage stages[STAGES];
  char results[CONSUMER_WARPS][2][WARP_ROWS][ROW_BYTES];  // one box is stored while the next is written
  Barrier full[STAGES], empty[STAGES];
};
static_assert(sizeof(Stage) % SWIZZLE_BYTES == 0, "every box must start where the swizzle pattern does");

// A place in the ring, and the parity of the laps made.
struct Cursor {
  int stage = 0, parity = 0;

  __device__ void advance() {
    if (++stage == STAGES) stage = 0, parity ^= 1;
  }
};

template <class Work>
__device__ void for_each_tile(int64 batches, int64 m, int64 n, Work work) {
  constexpr int HEIGHT = CLUSTER * TILE_M;
  const unsigned count = batches * ((m + HEIGHT - 1) / HEIGHT) * ((n + TILE_N - 1) / TILE_N);
  for (unsigned index = blockIdx.x / CLUSTER; index < count; index += gridDim.x / CLUSTER) {
    Tile tile = locate_tile<HEIGHT, TILE_N, BAND / CLUSTER>(index, m, n);
    tile.top += blockIdx.x % CLUSTER * TILE_M;
    work(tile);
  }
}

__device__ void produce(Shared& shared, Cursor& at, const TensorMap& a, const TensorMap& b, Tile tile, int k) {
  for (int depth = 0; depth < k; depth += TILE_K, at.advance()) {
    Stage& stage = shared.stages[at.stage];
    Barrier& full = shared.full[at.stage];
    shared.empty[at.stage].wait(at.parity ^ 1);
    full.arrive_expecting(sizeof(Stage));
    load_box<1>(stage.a, a, tile.batch, tile.top, depth, full);
    for (int box = blockIdx.x % CLUSTER; box < B_BOXES; box += CLUSTER) {
      const int column = tile.left + 64 * box;
      load_box<CLUSTER>(stage.b[box], b, tile.batch, B_TRANSPOSED ? column : depth, B_TRANSPOSED ? depth : column, full);
    }
  }
}

__device__ void multiply(Shared& shared, Cursor& at, float (&total)[ACCUMULATORS], int warp, int lane, int k) {
  // Every producer of the cluster writes into this block's stage, so every one must hear that it is free.
  auto release = [&](int stage) {
    if (lane < CLUSTER) shared.empty[stage].arrive_in(lane);
  };
  int previous = 0;
  for (int depth = 0; depth < k; depth += TILE_K, at.advance()) {
    const Stage& stage = shared.stages[at.stage];
    shared.full[at.stage].wait(at.parity);
    begin_wgmmas();
#pragma unroll
    for (int step = 0; step < ROW_BYTES / 32; ++step) {
      const auto a = describe(&stage.a[warp / 4 * 64][32 * step]);
      const auto b = B_TRANSPOSED ? describe(&stage.b[0][0][32 * step]) : describe(stage.b[0][16 * step], sizeof(stage.b[0]));
      wgmma(total, a, b, depth + step > 0);
    }
    commit_wgmmas();
    wait_for_wgmmas<1>();  // this stage stays in flight, so that the tensor cores never drain
    if (depth > 0) release(previous);
    previous = at.stage;
  }
  wait_for_wgmmas<0>();
  release(previous);
  take_results(total);
}

// Each warp sends off its own 16 rows, so that no warp waits for another.
__device__ void store(Shared& shared, const TensorMap& c, Tile tile, const float (&total)[ACCUMULATORS], int warp, int lane) {
  static_assert(TILE_N / BOX_COLUMNS % 2 == 0, "the two buffers must alternate from tile to tile as well");
#pragma unroll
  for (int box = 0; box < TILE_N / BOX_COLUMNS; ++box) {
    auto& buffer = shared.results[warp][box % 2];
    if (lane == 0) wait_for_stores<1>();
    __syncwarp();
    // Of every 8 columns a lane holds two neighbours, in two rows that lie 8 apart.
#pragma unroll
    for (int pair = 0; pair < BOX_COLUMNS / 4; ++pair) {
      const float* values = &total[box * BOX_COLUMNS / 2 + 2 * pair];
      const int row = pair % 2 * 8 + lane / 4, byte = (pair / 2 * 8 + lane % 4 * 2) * sizeof(scalar);
      store_pack(reinterpret_cast<scalar*>(&buffer[row][byte ^ row % 8 * 16]), Pack<2>{scalar(values[0]), scalar(values[1])});
    }
    publish_to_tma();
    __syncwarp();
    if (lane == 0) store_box(buffer, c, tile.batch, tile.top + warp * WARP_ROWS, tile.left + box * BOX_COLUMNS);
  }
}

extern "C" __global__ void __launch_bounds__((CONSUMERS + 1) * WARPGROUP, 1) __cluster_dims__(CLUSTER, 1, 1)
matmul_wgmma_persistent(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                        const __grid_constant__ TensorMap c, int64 batches, int64 m, int64 k, int64 n) {
  extern __shared__ __align__(SWIZZLE_BYTES) char memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  // The shuffle tells the compiler that a warp's lanes agree, so descriptors can live in uniform registers.
  const int warp = __shfl_sync(~0u, threadIdx.x / WARP, 0), lane = threadIdx.x % WARP;

  if (threadIdx.x < STAGES) {
    shared.full[threadIdx.x].init(1);
    shared.empty[threadIdx.x].init(CLUSTER * CONSUMER_WARPS);
    publish_to_tma();
  }
  sync_cluster();

  Cursor at;
  if (warp >= CONSUMER_WARPS) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");  // hands its registers to the consumers
    if (warp == CONSUMER_WARPS && lane == 0)
      for_each_tile(batches, m, n, [&](Tile tile) { produce(shared, at, a, b, tile, k); });
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    float total[ACCUMULATORS] = {};
    for_each_tile(batches, m, n, [&](Tile tile) {
      multiply(shared, at, total, warp, lane, k);
      store(shared, c, tile, total, warp, lane);
    });
    wait_for_stores<0>();
  }
  __syncwarp();
  sync_cluster();  // a block must outlive its neighbours' arrivals at its barriers
}

#include "backends/xnnpack/kernels/xnn_threads.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "backends/xnnpack/runtime/thread_pool.h"
#include "pthreadpool.h"

struct pthreadpool {};

namespace tfn::cpu {
namespace {

template <size_t N>
using Sizes = std::array<size_t, N>;

// Calls task(context, [thread,] start of each axis..., size of each tiled
// axis...) for each tile of a grid. Only the last axes are tiled.
template <bool kWithThread, size_t kRank, size_t kTiled, typename Task>
void RunGrid(pthreadpool_t pool, Task task, void* context, Sizes<kRank> ranges,
             Sizes<kTiled> tiles) {
  Sizes<kRank> steps, counts;
  steps.fill(1);
  std::ranges::copy(tiles, steps.end() - kTiled);
  size_t total = 1;
  for (size_t d = 0; d < kRank; ++d)
    total *= counts[d] = (ranges[d] + steps[d] - 1) / steps[d];
  // A run can stop only between shares, so none has many tiles.
  constexpr size_t kMostTiles = 64;
  const size_t shares =
      pool == nullptr
          ? std::min<size_t>(total, 1)
          : std::min(total, std::max(32 * pthreadpool_get_threads_count(pool),
                                     total / kMostTiles));
  ParallelTasks(static_cast<int64_t>(shares), [&](int64_t share, int thread) {
    const size_t begin = total * share / shares;
    Sizes<kRank + kTiled> at;
    for (size_t d = kRank, rest = begin; d-- > 0; rest /= counts[d])
      at[d] = rest % counts[d] * steps[d];
    for (size_t left = total * (share + 1) / shares - begin; left > 0; --left) {
      for (size_t d = kRank - kTiled; d < kRank; ++d)
        at[d + kTiled] = std::min(steps[d], ranges[d] - at[d]);
      std::apply(
          [&](auto... numbers) {
            if constexpr (kWithThread) {
              task(context, thread, numbers...);
            } else {
              task(context, numbers...);
            }
          },
          at);
      for (size_t d = kRank; d-- > 0 && (at[d] += steps[d]) >= ranges[d];)
        at[d] = 0;
    }
  });
}

}  // namespace

pthreadpool_t XnnThreads() {
  static pthreadpool handle;
  return &handle;
}

}  // namespace tfn::cpu

size_t pthreadpool_get_threads_count(pthreadpool_t pool) {
  return pool == nullptr ? 1 : tfn::cpu::ThreadCount();
}

// The flags are ignored: subnormals are kept, and workers always yield soon.

void pthreadpool_parallelize_1d(pthreadpool_t pool, pthreadpool_task_1d_t task,
                                void* context, size_t i, uint32_t) {
  tfn::cpu::RunGrid<false, 1, 0>(pool, task, context, {i}, {});
}

void pthreadpool_parallelize_1d_with_thread(
    pthreadpool_t pool, pthreadpool_task_1d_with_thread_t task, void* context,
    size_t i, uint32_t) {
  tfn::cpu::RunGrid<true, 1, 0>(pool, task, context, {i}, {});
}

void pthreadpool_parallelize_1d_tile_1d(pthreadpool_t pool,
                                        pthreadpool_task_1d_tile_1d_t task,
                                        void* context, size_t i, size_t tile_i,
                                        uint32_t) {
  tfn::cpu::RunGrid<false, 1, 1>(pool, task, context, {i}, {tile_i});
}

void pthreadpool_parallelize_2d(pthreadpool_t pool, pthreadpool_task_2d_t task,
                                void* context, size_t i, size_t j, uint32_t) {
  tfn::cpu::RunGrid<false, 2, 0>(pool, task, context, {i, j}, {});
}

void pthreadpool_parallelize_2d_with_thread(
    pthreadpool_t pool, pthreadpool_task_2d_with_thread_t task, void* context,
    size_t i, size_t j, uint32_t) {
  tfn::cpu::RunGrid<true, 2, 0>(pool, task, context, {i, j}, {});
}

void pthreadpool_parallelize_2d_tile_1d(pthreadpool_t pool,
                                        pthreadpool_task_2d_tile_1d_t task,
                                        void* context, size_t i, size_t j,
                                        size_t tile_j, uint32_t) {
  tfn::cpu::RunGrid<false, 2, 1>(pool, task, context, {i, j}, {tile_j});
}

void pthreadpool_parallelize_2d_tile_2d(pthreadpool_t pool,
                                        pthreadpool_task_2d_tile_2d_t task,
                                        void* context, size_t i, size_t j,
                                        size_t tile_i, size_t tile_j,
                                        uint32_t) {
  tfn::cpu::RunGrid<false, 2, 2>(pool, task, context, {i, j}, {tile_i, tile_j});
}

void pthreadpool_parallelize_3d(pthreadpool_t pool, pthreadpool_task_3d_t task,
                                void* context, size_t i, size_t j, size_t k,
                                uint32_t) {
  tfn::cpu::RunGrid<false, 3, 0>(pool, task, context, {i, j, k}, {});
}

void pthreadpool_parallelize_3d_tile_1d(pthreadpool_t pool,
                                        pthreadpool_task_3d_tile_1d_t task,
                                        void* context, size_t i, size_t j,
                                        size_t k, size_t tile_k, uint32_t) {
  tfn::cpu::RunGrid<false, 3, 1>(pool, task, context, {i, j, k}, {tile_k});
}

void pthreadpool_parallelize_3d_tile_1d_with_thread(
    pthreadpool_t pool, pthreadpool_task_3d_tile_1d_with_thread_t task,
    void* context, size_t i, size_t j, size_t k, size_t tile_k, uint32_t) {
  tfn::cpu::RunGrid<true, 3, 1>(pool, task, context, {i, j, k}, {tile_k});
}

void pthreadpool_parallelize_3d_tile_2d(pthreadpool_t pool,
                                        pthreadpool_task_3d_tile_2d_t task,
                                        void* context, size_t i, size_t j,
                                        size_t k, size_t tile_j, size_t tile_k,
                                        uint32_t) {
  tfn::cpu::RunGrid<false, 3, 2>(pool, task, context, {i, j, k},
                                 {tile_j, tile_k});
}

void pthreadpool_parallelize_4d(pthreadpool_t pool, pthreadpool_task_4d_t task,
                                void* context, size_t i, size_t j, size_t k,
                                size_t l, uint32_t) {
  tfn::cpu::RunGrid<false, 4, 0>(pool, task, context, {i, j, k, l}, {});
}

void pthreadpool_parallelize_4d_tile_2d(pthreadpool_t pool,
                                        pthreadpool_task_4d_tile_2d_t task,
                                        void* context, size_t i, size_t j,
                                        size_t k, size_t l, size_t tile_k,
                                        size_t tile_l, uint32_t) {
  tfn::cpu::RunGrid<false, 4, 2>(pool, task, context, {i, j, k, l},
                                 {tile_k, tile_l});
}

void pthreadpool_parallelize_5d(pthreadpool_t pool, pthreadpool_task_5d_t task,
                                void* context, size_t i, size_t j, size_t k,
                                size_t l, size_t m, uint32_t) {
  tfn::cpu::RunGrid<false, 5, 0>(pool, task, context, {i, j, k, l, m}, {});
}

void pthreadpool_parallelize_5d_tile_2d(pthreadpool_t pool,
                                        pthreadpool_task_5d_tile_2d_t task,
                                        void* context, size_t i, size_t j,
                                        size_t k, size_t l, size_t m,
                                        size_t tile_l, size_t tile_m,
                                        uint32_t) {
  tfn::cpu::RunGrid<false, 5, 2>(pool, task, context, {i, j, k, l, m},
                                 {tile_l, tile_m});
}

void pthreadpool_parallelize_6d_tile_2d(pthreadpool_t pool,
                                        pthreadpool_task_6d_tile_2d_t task,
                                        void* context, size_t i, size_t j,
                                        size_t k, size_t l, size_t m, size_t n,
                                        size_t tile_m, size_t tile_n,
                                        uint32_t) {
  tfn::cpu::RunGrid<false, 6, 2>(pool, task, context, {i, j, k, l, m, n},
                                 {tile_m, tile_n});
}

#include "backends/xnnpack/kernels/loop_kernel.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "backends/common/fused_loop.h"
#include "backends/common/layout.h"
#include "backends/xnnpack/kernels/strided_copy.h"
#include "backends/xnnpack/kernels/tile_code.h"
#include "backends/xnnpack/native/chain.h"
#include "backends/xnnpack/native/native_code.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/step.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/simd/element_fn.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {
namespace {

using fusion::FusedLoop;

// A loop that takes this long repays native code in its first run. Any other
// gets it in its second.
constexpr double kCyclesOfALongLoop = 1e6;

// A rough guess, for deciding on threads.
double CyclesPerPoint(const FusedLoop& loop) {
  double cycles = 0.2 * static_cast<double>(loop.stores.size());
  for (const fusion::Instruction& instruction : loop.code) {
    const tfn_op op = instruction.op;
    const bool costly =
        sdk::Is(op, sdk::kFunction | sdk::kDivision) && op != TFN_OP_DIV;
    cycles += op == fusion::kConstant ? 0 : costly ? 1.5 : 0.15;
  }
  return cycles;
}

// The running totals of one stored reduction.
struct Totals {
  // Combines `rows` rows of `width` elements into the first, pairwise.
  void FoldRows(std::byte* data, int64_t rows, int64_t width) const {
    for (; rows > 1; rows -= rows / 2) {
      combine(data, data, data + (rows - rows / 2) * width * element_size,
              nullptr, rows / 2 * width);
    }
  }

  size_t access;
  int64_t element_size;
  int64_t identity;
  ElementFn combine, reduce_rows, repeat;
  int64_t scratch_offset;    // One total for each point of a tile.
  int64_t workspace_offset;  // One copy of the result for each part.
};

// Tiles are numbered so that those which add to the same results are
// consecutive. Such a run is cut into a fixed number of parts, and a part is
// the unit of work.
class LoopKernel : public Kernel {
 public:
  LoopKernel(const FusedLoop& loop, Tile tile,
             std::span<const int32_t> overwritten)
      : loop_(loop),
        tile_(tile),
        accesses_(loop.loads.size() + loop.stores.size()),
        code_{LowerTile(loop, tile, overwritten, pool_)} {
    for (size_t d = tile.axis + 1; d < loop.dims.size(); ++d)
      inner_ *= loop.dims[d].size;
    if (const int64_t rest = loop.dims[tile.axis].size % tile.extent;
        rest != 0) {
      last_extent_ = rest;
      code_[1] = LowerTile(loop, {tile.axis, rest}, overwritten, pool_);
    }
    scratch_bytes_ = code_[0].scratch_bytes + code_[1].scratch_bytes;
    PlanOuterAxes();
    if (Accumulates(loop)) PlanTotals();
    const size_t cursor_words =
        2 * (TileCode::kFirstAccess + accesses_) + outer_.size();
    RequireThreadScratch(scratch_bytes_ +
                         static_cast<int64_t>(cursor_words * sizeof(intptr_t)));
    cycles_per_part_ = CyclesPerPoint(loop) *
                       static_cast<double>(loop.points()) /
                       static_cast<double>(runs_ * parts_);
  }

  void Run(void* const* args, const Context&) const override {
    if (has_run_.load(std::memory_order_relaxed) || has_run_.exchange(true) ||
        cycles_per_part_ * static_cast<double>(runs_ * parts_) >
            kCyclesOfALongLoop) {
      for (int i : {0, 1})
        native_[i].GetOrMake([&] { return Generate(code_[i]); });
    }
    ParallelRanges(
        runs_ * parts_, cycles_per_part_,
        [&](int64_t begin, int64_t end) { RunParts(args, begin, end); });
    if (parts_ == 1) return;
    for (const Totals& totals : totals_) {
      std::byte* copies =
          static_cast<std::byte*>(args[accesses_]) + totals.workspace_offset;
      totals.FoldRows(copies, parts_, results_);
      std::memcpy(args[totals.access], copies, results_ * totals.element_size);
    }
  }

  std::string Method() const override {
    return "tiles of " + std::to_string(tile_.extent * inner_) +
           (native_[0].get() != nullptr ? ", native" : "");
  }

 private:
  // An axis of the grid of tiles.
  struct OuterAxis {
    int64_t count;
    bool is_split;
    // Of the slots from kFirstPoint on, for each tile.
    std::vector<int64_t> moves;
  };

  // Null if there is nothing to gain, or no memory.
  static std::unique_ptr<NativeCode> Generate(const TileCode& code) try {
    const std::vector<Chain> chains =
        FindChains(code.steps, code.links, TileCode::kScratch);
    if (chains.empty()) return nullptr;
    return NativeCode::Generate(code.steps, TileCode::kScratch, chains);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

  void PlanOuterAxes() {
    std::vector<int64_t> dims, kept;
    for (const FusedLoop::Dim& dim : loop_.dims) {
      dims.push_back(dim.size);
      kept.push_back(dim.reduced ? 1 : dim.size);
    }
    const fusion::Layout by_point = fusion::DenseLayout(dims);
    const fusion::Layout by_row =
        fusion::BroadcastTo(fusion::DenseLayout(kept), dims);
    for (const bool reduced : {false, true}) {
      for (size_t d = 0; d <= tile_.axis; ++d) {
        if (loop_.dims[d].reduced != reduced) continue;
        const int64_t step = d == tile_.axis ? tile_.extent : 1;
        OuterAxis axis = {
            CeilDiv(dims[d], step), d == tile_.axis, {by_point[d].stride}};
        for (const fusion::View& load : loop_.loads) {
          axis.moves.push_back(load.layout[d].stride *
                               sdk::DTypeSize(load.dtype));
        }
        for (const fusion::Store& store : loop_.stores) {
          const fusion::Instruction& stored = loop_.code[store.instruction];
          axis.moves.push_back((stored.per_row ? by_row : by_point)[d].stride *
                               sdk::DTypeSize(stored.dtype));
        }
        for (int64_t& move : axis.moves) move *= step;
        (reduced ? run_length_ : runs_) *= axis.count;
        outer_.push_back(std::move(axis));
      }
    }
  }

  void PlanTotals() {
    // Enough parts for many threads, each short enough for its sums to be
    // accurate.
    const int64_t wanted = std::clamp<int64_t>(loop_.points() >> 16, 1, 128);
    parts_ = std::min(run_length_, std::max(CeilDiv(run_length_, 256),
                                            CeilDiv(wanted, runs_)));
    results_ = loop_.points() / loop_.row_length();
    for (size_t s = 0; s < loop_.stores.size(); ++s) {
      const fusion::Instruction& stored =
          loop_.code[loop_.stores[s].instruction];
      if (stored.op != TFN_OP_REDUCE) continue;
      const auto combiner = static_cast<tfn_op>(stored.immediate);
      const int64_t size = sdk::DTypeSize(stored.dtype);
      totals_.push_back(
          {loop_.loads.size() + s, size,
           fusion::IdentityBits(combiner, stored.dtype),
           FindElementFn({combiner, stored.dtype, stored.dtype}),
           FindRowReduceFn(combiner, stored.dtype), FindRepeatFn(size),
           scratch_bytes_,
           AddWorkspace(parts_ > 1 ? parts_ * results_ * size : 0)});
      scratch_bytes_ += Aligned(tile_.extent * inner_ * size);
    }
  }

  // Reduces a tile of totals over its own reduced axes, and gives how many are
  // left.
  int64_t Collapse(const Totals& totals, std::byte* data,
                   int64_t extent) const {
    int64_t outer = extent * inner_;
    int64_t width = 1;
    int64_t rows = 1;
    for (size_t d = loop_.dims.size(); d-- > tile_.axis;) {
      const int64_t size = d == tile_.axis ? extent : loop_.dims[d].size;
      outer /= size;
      (loop_.dims[d].reduced ? rows : width) *= size;
      if (rows == 1 || (d > tile_.axis && loop_.dims[d - 1].reduced)) continue;
      const int64_t row_bytes = width * totals.element_size;
      if (width == 1) totals.reduce_rows(data, data, &rows, nullptr, outer);
      for (int64_t i = 0; width > 1 && i < outer; ++i) {
        totals.FoldRows(data + i * rows * row_bytes, rows, width);
        std::memmove(data + i * row_bytes, data + i * rows * row_bytes,
                     row_bytes);
      }
      rows = 1;
    }
    return width;
  }

  // Walks the tiles in order.
  class Cursor {
   public:
    Cursor(const LoopKernel& kernel, void* const* args, int64_t tile)
        : kernel_(kernel) {
      const size_t slot_count = TileCode::kFirstAccess + kernel.accesses_;
      scratch_ = ThreadScratch();
      slots_ = reinterpret_cast<intptr_t*>(scratch_ + kernel.scratch_bytes_);
      redirected_ = slots_ + slot_count;
      index_ = redirected_ + slot_count;
      slots_[0] = slots_[TileCode::kFirstPoint] = 0;
      std::memcpy(slots_ + TileCode::kFirstAccess, args,
                  kernel.accesses_ * sizeof(void*));
      for (size_t a = kernel.outer_.size(); a-- > 0;
           tile /= kernel.outer_[a].count) {
        index_[a] = 0;
        Move(a, tile % kernel.outer_[a].count);
      }
    }

    std::byte* scratch() const { return scratch_; }
    intptr_t address(size_t access) const {
      return slots_[TileCode::kFirstAccess + access];
    }
    bool at_short_tile() const { return at_end_ && kernel_.last_extent_ != 0; }

    void RunTileAndAdvance() {
      const bool is_short = at_short_tile();
      const TileCode& code = kernel_.code_[is_short];
      slots_[TileCode::kScratch] = reinterpret_cast<intptr_t>(
          scratch_ + (is_short ? kernel_.code_[0].scratch_bytes : 0));
      const intptr_t* slots = kernel_.totals_.empty() ? slots_ : WithTotals();
      if (!is_set_up_[is_short]) RunSteps(code.setup, slots);
      is_set_up_[is_short] = true;
      const NativeCode* native = kernel_.native_[is_short].get();
      if (const Step* failed = native != nullptr
                                   ? native->Run(0, slots)
                                   : RunSteps(code.steps, slots)) {
        throw FailureOf(kernel_.loop_.code[~failed->on_false]);
      }
      for (size_t a = kernel_.outer_.size(); a-- > 0;) {
        if (index_[a] + 1 < kernel_.outer_[a].count) return Move(a, 1);
        Move(a, -index_[a]);
      }
    }

   private:
    void Move(size_t a, int64_t tiles) {
      const OuterAxis& axis = kernel_.outer_[a];
      index_[a] += tiles;
      if (axis.is_split) at_end_ = index_[a] + 1 == axis.count;
#pragma clang loop vectorize(disable)
      for (size_t i = 0; i < axis.moves.size(); ++i) {
        slots_[TileCode::kFirstPoint + i] += tiles * axis.moves[i];
      }
    }

    const intptr_t* WithTotals() {
      std::copy(slots_, redirected_, redirected_);
      for (const Totals& totals : kernel_.totals_) {
        redirected_[TileCode::kFirstAccess + totals.access] =
            reinterpret_cast<intptr_t>(scratch_ + totals.scratch_offset);
      }
      return redirected_;
    }

    const LoopKernel& kernel_;
    std::byte* scratch_;
    intptr_t* slots_;
    intptr_t* redirected_;
    intptr_t* index_;
    bool at_end_ = false;  // Of the split axis.
    bool is_set_up_[2] = {false, false};
  };

  int64_t FirstTile(int64_t part) const {
    return part / parts_ * run_length_ + part % parts_ * run_length_ / parts_;
  }

  void RunParts(void* const* args, int64_t begin, int64_t end) const {
    Cursor cursor(*this, args, FirstTile(begin));
    if (totals_.empty()) {
      for (int64_t t = FirstTile(end) - FirstTile(begin); t > 0; --t)
        cursor.RunTileAndAdvance();
      return;
    }
    for (int64_t part = begin; part < end; ++part) {
      const bool is_short =
          cursor.at_short_tile() && !loop_.dims[tile_.axis].reduced;
      const int64_t extent = is_short ? last_extent_ : tile_.extent;
      const int64_t points = extent * inner_;
      const Totals& first = totals_[0];
      const int64_t first_result =
          (cursor.address(first.access) -
           reinterpret_cast<intptr_t>(args[first.access])) /
          first.element_size;
      for (const Totals& totals : totals_) {
        totals.repeat(cursor.scratch() + totals.scratch_offset,
                      &totals.identity, &points, nullptr, 1);
      }
      for (int64_t t = FirstTile(part + 1) - FirstTile(part); t > 0; --t) {
        cursor.RunTileAndAdvance();
      }
      for (const Totals& totals : totals_) {
        std::byte* data = cursor.scratch() + totals.scratch_offset;
        const int64_t count = Collapse(totals, data, extent);
        std::byte* results =
            parts_ == 1 ? static_cast<std::byte*>(args[totals.access])
                        : static_cast<std::byte*>(args[accesses_]) +
                              totals.workspace_offset +
                              part % parts_ * results_ * totals.element_size;
        std::memcpy(results + first_result * totals.element_size, data,
                    count * totals.element_size);
      }
    }
  }

  const FusedLoop& loop_;
  const Tile tile_;
  const size_t accesses_;
  ConstantPool pool_;
  TileCode code_[2];  // For a whole tile, and for a short one.
  LazyNativeCode native_[2];
  mutable std::atomic<bool> has_run_ = false;
  int64_t inner_ = 1;  // Points for each index of the split axis.
  // Of the short tile that ends the split axis, if any.
  int64_t last_extent_ = 0;
  int64_t scratch_bytes_ = 0;
  std::vector<OuterAxis> outer_;
  int64_t runs_ = 1;
  int64_t run_length_ = 1;
  int64_t parts_ = 1;  // Of each run.
  int64_t results_ = 0;
  std::vector<Totals> totals_;
  double cycles_per_part_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> MakeLoopKernel(const FusedLoop& loop, Tile tile,
                                       std::span<const int32_t> overwritten) {
  if (loop.code.size() == 1 && loop.loads.size() == 1 &&
      loop.stores.size() == 1 && !loop.code[0].per_row) {
    return MakeCopyKernel(loop.loads[0].layout,
                          sdk::DTypeSize(loop.loads[0].dtype));
  }
  return std::make_unique<LoopKernel>(loop, tile, overwritten);
}

}  // namespace tfn::cpu

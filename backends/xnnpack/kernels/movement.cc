// Kernels that move elements: concatenation, padding, gather and scatter.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/common/layout.h"
#include "backends/xnnpack/kernels/node_kernels.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/strided_copy.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/simd/element_fn.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {
namespace {

// Copies an input to a block of the output.
struct Placement {
  // Along each axis, element i goes to `start + i * step`.
  Placement(const sdk::Value& input, const sdk::Value& output,
            std::span<const int64_t> starts, std::span<const int64_t> steps)
      : copy(fusion::DenseLayout(input.dims), Target(input, output, steps),
             sdk::DTypeSize(input.dtype)) {
    const fusion::Layout whole = fusion::DenseLayout(output.dims);
    for (size_t d = 0; d < whole.size(); ++d) {
      byte_offset += starts[d] * whole[d].stride * sdk::DTypeSize(input.dtype);
    }
  }

  static fusion::Layout Target(const sdk::Value& input,
                               const sdk::Value& output,
                               std::span<const int64_t> steps) {
    fusion::Layout layout = fusion::DenseLayout(output.dims);
    for (size_t d = 0; d < layout.size(); ++d) {
      layout[d] = {input.dims[d],
                   input.dims[d] > 1 ? layout[d].stride * steps[d] : 0};
    }
    return layout;
  }

  void Run(const void* input, void* output) const {
    copy.Run(input, static_cast<std::byte*>(output) + byte_offset);
  }

  StridedCopy copy;
  int64_t byte_offset = 0;
};

class Concat : public Kernel {
 public:
  explicit Concat(const NodeSpec& spec) {
    const size_t axis = spec.node.params[0];
    std::vector<int64_t> starts(spec.output().dims.size(), 0);
    const std::vector<int64_t> steps(starts.size(), 1);
    for (size_t i = 0; i < spec.node.inputs.size(); ++i) {
      parts_.emplace_back(spec.input(i), spec.output(), starts, steps);
      starts[axis] += spec.input(i).dims[axis];
    }
  }

  void Run(void* const* args, const Context&) const override {
    for (size_t i = 0; i < parts_.size(); ++i)
      parts_[i].Run(args[i], args[parts_.size()]);
  }

 private:
  std::vector<Placement> parts_;
};

class Pad : public Kernel {
 public:
  explicit Pad(const NodeSpec& spec)
      : inside_(Inside(spec)),
        element_size_(sdk::DTypeSize(spec.output().dtype)),
        elements_(spec.output().elements()) {}

  void Run(void* const* args, const Context&) const override {
    FillElements(args[1], element_size_, elements_, args[2]);
    inside_.Run(args[0], args[2]);
  }

 private:
  static Placement Inside(const NodeSpec& spec) {
    std::vector<int64_t> starts, steps;
    for (size_t p = 0; p < spec.node.params.size(); p += 3) {
      starts.push_back(spec.node.params[p]);
      steps.push_back(spec.node.params[p + 2] + 1);
    }
    return {spec.input(0), spec.output(), starts, steps};
  }

  Placement inside_;
  int64_t element_size_;
  int64_t elements_;
};

// What gather and scatter share. Their workspace holds the checked indices.
class Indexed : public Kernel {
 protected:
  explicit Indexed(const NodeSpec& spec)
      : batches_(spec.input(0).dims[0]),
        outer_(spec.input(0).dims[1]),
        picks_(spec.input(1).dims[1]),
        slice_bytes_(spec.input(0).dims.back() *
                     sdk::DTypeSize(spec.input(0).dtype)),
        bounds_(spec.input(0).dims.begin() + 2, spec.input(0).dims.end() - 1),
        table_bytes_(sdk::Product(bounds_) * slice_bytes_),
        wide_(spec.input(1).dtype == TFN_INT64) {
    AddWorkspace(CheckedSize(batches_ * picks_, sizeof(int64_t)));
  }

  // Gives the byte offset of each pick in its table.
  const int64_t* Locate(const void* indices, void* workspace) const {
    auto* offsets = static_cast<int64_t*>(workspace);
    for (int64_t pick = 0, i = 0; pick < batches_ * picks_; ++pick) {
      int64_t slice = 0;
      for (int64_t bound : bounds_) {
        const int64_t index = wide_ ? static_cast<const int64_t*>(indices)[i++]
                                    : static_cast<const int32_t*>(indices)[i++];
        if (index < 0 || index >= bound) {
          throw sdk::Error(TFN_INVALID_ARGUMENT,
                           "index " + std::to_string(index) +
                               " is not in [0, " + std::to_string(bound) + ")");
        }
        slice = slice * bound + index;
      }
      offsets[pick] = slice * slice_bytes_;
    }
    return offsets;
  }

  // Calls move(offset in the tables, offset in the slices) for slices [begin,
  // end).
  template <typename Move>
  void ForEachSlice(const int64_t* offsets, int64_t begin, int64_t end,
                    Move move) const {
    int64_t table = begin == 0 ? 0 : begin / picks_;
    for (int64_t slice = begin; slice < end; ++table) {
      const int64_t* picks =
          offsets + (batches_ == 1 ? 0 : table / outer_ * picks_);
      for (int64_t m = slice - table * picks_; m < picks_ && slice < end;
           ++m, ++slice) {
        move(table * table_bytes_ + picks[m], slice * slice_bytes_);
      }
    }
  }

  void CopySlice(std::byte* to, const std::byte* from) const {
    if (slice_bytes_ == 4) {
      std::memcpy(to, from, 4);
    } else {
      std::memcpy(to, from, slice_bytes_);
    }
  }

  double cycles_per_slice() const {
    return 3 + static_cast<double>(slice_bytes_) / 16;
  }

  const int64_t batches_, outer_, picks_, slice_bytes_;
  const std::vector<int64_t> bounds_;
  const int64_t table_bytes_;
  const bool wide_;
};

class Gather : public Indexed {
 public:
  explicit Gather(const NodeSpec& spec) : Indexed(spec) {}

  void Run(void* const* args, const Context&) const override {
    const int64_t* offsets = Locate(args[1], args[3]);
    if (slice_bytes_ == 0) return;
    const auto* tables = static_cast<const std::byte*>(args[0]);
    auto* slices = static_cast<std::byte*>(args[2]);
    ParallelRanges(batches_ * outer_ * picks_, cycles_per_slice(),
                   [&](int64_t begin, int64_t end) {
                     ForEachSlice(offsets, begin, end,
                                  [&](int64_t from, int64_t to) {
                                    CopySlice(slices + to, tables + from);
                                  });
                   });
  }
};

class Scatter : public Indexed {
 public:
  explicit Scatter(const NodeSpec& spec)
      : Indexed(spec), slice_elements_(spec.input(0).dims.back()) {
    const auto combiner = static_cast<tfn_op>(spec.node.params[0]);
    const tfn_dtype dtype = spec.output().dtype;
    if (combiner == 0) return;
    const bool half = dtype == TFN_FLOAT16 || dtype == TFN_BFLOAT16;
    const tfn_dtype wide = half ? TFN_FLOAT32 : dtype;
    combine_ = FindElementFn({combiner, wide, wide, 0, slice_elements_ == 1});
    if (!half) return;
    widen_ = FindElementFn({TFN_OP_CAST, dtype, wide});
    narrow_ = FindElementFn({TFN_OP_CAST, wide, dtype});
  }

  // All indices are checked first, so a failure changes nothing.
  void Run(void* const* args, const Context&) const override {
    const int64_t* offsets = Locate(args[1], args[4]);
    if (slice_bytes_ == 0) return;
    const auto* updates = static_cast<const std::byte*>(args[2]);
    auto* tables = static_cast<std::byte*>(args[3]);
    if (tables != args[0])
      CopyBytes(args[0], tables, batches_ * outer_ * table_bytes_);
    const auto update = [&](int64_t to, int64_t from) {
      if (combine_ == nullptr) return CopySlice(tables + to, updates + from);
      if (widen_ != nullptr) return CombineHalves(tables + to, updates + from);
      combine_(tables + to, tables + to, updates + from, nullptr,
               slice_elements_);
    };
    ParallelRanges(
        batches_ * outer_, static_cast<double>(picks_) * cycles_per_slice(),
        [&](int64_t begin, int64_t end) {
          ForEachSlice(offsets, begin * picks_, end * picks_, update);
        });
  }

 private:
  void CombineHalves(std::byte* slice, const std::byte* update) const {
    constexpr int64_t kRun = 256;
    float x[kRun], y[kRun];
    for (int64_t i = 0; i < slice_elements_; i += kRun) {
      const int64_t n = std::min(kRun, slice_elements_ - i);
      widen_(x, slice + 2 * i, nullptr, nullptr, n);
      widen_(y, update + 2 * i, nullptr, nullptr, n);
      combine_(x, x, y, nullptr, n);
      narrow_(slice + 2 * i, x, nullptr, nullptr, n);
    }
  }

  int64_t slice_elements_;
  ElementFn combine_ = nullptr;
  ElementFn widen_ = nullptr;  // These two are for 16-bit floats.
  ElementFn narrow_ = nullptr;
};

}  // namespace

std::unique_ptr<Kernel> MakeConcat(const NodeSpec& spec) {
  return std::make_unique<Concat>(spec);
}
std::unique_ptr<Kernel> MakePad(const NodeSpec& spec) {
  return std::make_unique<Pad>(spec);
}
std::unique_ptr<Kernel> MakeGather(const NodeSpec& spec) {
  return std::make_unique<Gather>(spec);
}
std::unique_ptr<Kernel> MakeScatter(const NodeSpec& spec) {
  return std::make_unique<Scatter>(spec);
}

}  // namespace tfn::cpu

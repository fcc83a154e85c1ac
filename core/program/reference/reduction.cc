// Primitives that work along axes.

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "core/program/reference/kernels.h"
#include "core/program/reference/wide.h"

namespace tfn::reference {
namespace {

template <typename W>
W Identity(int64_t combiner, DType dtype) {
  if (combiner == TFN_OP_ADD || combiner == TFN_OP_OR) return 0;
  if (combiner == TFN_OP_MUL) return 1;
  if constexpr (std::is_floating_point_v<W>) {
    const W infinity = std::numeric_limits<W>::infinity();
    return combiner == TFN_OP_MAX ? -infinity : infinity;
  } else {
    if (combiner == TFN_OP_AND) return ~W{0};
    using Limits = std::numeric_limits<W>;
    return (combiner == TFN_OP_MAX ? Limits::min() : Limits::max()) >>
           (64 - 8 * SizeOf(dtype));
  }
}

// The lines of a tensor that run along one axis.
class Lines {
 public:
  Lines(DimsView shape, int64_t axis)
      : length_(shape[axis]),
        inner_(NumElements(shape.subspan(axis + 1))),
        count_(length_ == 0 ? 0 : NumElements(shape) / length_) {}

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }
  Run operator[](int64_t line) const {
    return {line / inner_ * length_ * inner_ + line % inner_, inner_};
  }

 private:
  int64_t length_;
  int64_t inner_;
  int64_t count_;
};

// Calls `visit(index, elements)` with each line, widened.
template <typename Visitor>
absl::Status ForEachLine(const Tensor& x, const Lines& lines,
                         const Visitor& visit) {
  if (lines.count() == 0) return absl::OkStatus();
  return WithWideType(x.dtype(), [&]<typename W>() -> absl::Status {
    TFN_ASSIGN_OR_RETURN(auto line, Scratch<W>::Filled(lines.length(), 0));
    for (int64_t i = 0; i < lines.count(); ++i) {
      Load(x, lines[i], line.data(), lines.length());
      visit(i, line.data());
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status Reduce(const Call& call) {
  const Tensor& x = call.in(0);
  const int64_t combiner = call.params[0];
  return WithWideType(x.dtype(), [&]<typename W>() -> absl::Status {
    TFN_ASSIGN_OR_RETURN(auto totals,
                         Scratch<W>::Filled(call.out.num_elements(),
                                            Identity<W>(combiner, x.dtype())));
    TFN_ASSIGN_OR_RETURN(auto lost,
                         Scratch<W>::Filled(call.out.num_elements(), 0));
    std::array<W, kChunk> chunk;
    for (Rows row(x.shape(), {BroadcastStrides(call.out.shape(), x.rank())});
         !row.done(); row.Next()) {
      for (int64_t at = 0; at < row.length(); at += kChunk) {
        const int64_t count = std::min(kChunk, row.length() - at);
        Load(x, {row.position() + at}, chunk.data(), count);
        for (int64_t i = 0; i < count; ++i) {
          const int64_t to = row.start(0) + (at + i) * row.step(0);
          Total<W> total = {totals[to], lost[to]};
          total.Add(combiner, chunk[i]);
          totals[to] = total.rounded;
          lost[to] = total.lost;
        }
      }
    }
    for (int64_t i = 0; i < call.out.num_elements(); ++i)
      totals[i] = Total<W>{totals[i], lost[i]}.value();
    totals.StoreIn(call.out);
    return absl::OkStatus();
  });
}

absl::Status ArgReduce(const Call& call) {
  const bool greatest = call.params[0] == TFN_OP_MAX;
  const Lines lines(call.in(0).shape(), call.params[1]);
  return ForEachLine(call.in(0), lines, [&](int64_t index, const auto* line) {
    int64_t best = 0;
    for (int64_t i = 1; i < lines.length() && !IsNaN(line[best]); ++i) {
      if (IsNaN(line[i]) ||
          (greatest ? line[i] > line[best] : line[i] < line[best])) {
        best = i;
      }
    }
    call.out.mutable_elements<int64_t>()[index] = best;
  });
}

absl::Status Scan(const Call& call) {
  const int64_t combiner = call.params[0];
  const Lines lines(call.in(0).shape(), call.params[1]);
  const bool exclusive = call.params[2] != 0;
  const bool reverse = call.params[3] != 0;
  const auto scan = [&]<typename W>(int64_t index, W* line) {
    Total<W> total = {Identity<W>(combiner, call.out.dtype()), 0};
    for (int64_t i = 0; i < lines.length(); ++i) {
      W& element = line[reverse ? lines.length() - 1 - i : i];
      const W before = total.value();
      total.Add(combiner, element);
      element = exclusive ? before : total.value();
    }
    Store(line, call.out, lines[index], lines.length());
  };
  return ForEachLine(call.in(0), lines, scan);
}

absl::Status ArgSort(const Call& call) {
  const bool descending = call.params[0] != 0;
  const Lines lines(call.in(0).shape(), call.in(0).rank() - 1);
  return ForEachLine(call.in(0), lines, [&](int64_t index, const auto* line) {
    const auto order = call.out.mutable_elements<int32_t>().subspan(
        index * lines.length(), lines.length());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int32_t i, int32_t j) {
      const auto low = line[descending ? j : i];
      const auto high = line[descending ? i : j];
      return low < high || (IsNaN(high) && !IsNaN(low));
    });
  });
}

}  // namespace tfn::reference

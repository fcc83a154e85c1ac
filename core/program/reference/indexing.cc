// GATHER and SCATTER.

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "core/program/reference/kernels.h"
#include "core/program/reference/layout.h"
#include "core/program/reference/wide.h"

namespace tfn::reference {
namespace {

// Checks all indices, then calls `visit(in_x, in_slices)` with the starts of
// each indexed slice of x and of its place among the [B, O, M, S] slices.
template <typename Visitor>
absl::Status ForEachSlice(const Tensor& x, const Tensor& indices,
                          const Visitor& visit) {
  const int64_t batches = x.shape()[0];
  const int64_t outer = x.shape()[1];
  const int64_t picks = indices.shape()[1];
  const int64_t depth = indices.shape()[2];
  const int64_t slice = x.shape().back();
  const DimsView sizes = DimsView(x.shape()).subspan(2, depth);

  TFN_ASSIGN_OR_RETURN(auto index, Scratch<int64_t>::Widened(indices));
  for (int64_t i = 0; i < indices.num_elements(); ++i) {
    if (index[i] < 0 || index[i] >= sizes[i % depth]) {
      return InvalidArgument("index ", index[i], " is out of range [0, ",
                             sizes[i % depth], ")");
    }
  }
  if (slice == 0 || picks == 0) return absl::OkStatus();
  for (int64_t block = 0; block < batches * outer; ++block) {
    for (int64_t m = 0; m < picks; ++m) {
      const int64_t first = (block / outer * picks + m) * depth;
      int64_t row = block;
      for (int64_t k = 0; k < depth; ++k) {
        row = row * sizes[k] + index[first + k];
      }
      visit(row * slice, (block * picks + m) * slice);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Gather(const Call& call) {
  const Tensor& x = call.in(0);
  return ForEachSlice(x, call.in(1), [&](int64_t from, int64_t to) {
    CopyRun(x, {from}, call.out, {to}, x.shape().back());
  });
}

absl::Status Scatter(const Call& call) {
  Tensor& out = call.out;
  const Tensor& updates = call.in(2);
  const int64_t combiner = call.params[0];
  const int64_t slice = out.shape().back();
  if (!call.in_place()) CopyRun(call.in(0), {}, out, {}, out.num_elements());
  if (combiner == 0) {
    return ForEachSlice(out, call.in(1), [&](int64_t to, int64_t from) {
      CopyRun(updates, {from}, out, {to}, slice);
    });
  }
  if (out.dtype() == DType::kString) {  // To add strings is to join them.
    return ForEachSlice(out, call.in(1), [&](int64_t to, int64_t from) {
      for (const std::string& text :
           updates.elements<std::string>().subspan(from, slice)) {
        TextTally::Add(text.size());
        out.mutable_elements<std::string>()[to++] += text;
      }
    });
  }
  // Sorted, the updates of each slice come together and in their order.
  std::vector<std::pair<int64_t, int64_t>> moves;
  TFN_RETURN_IF_ERROR(ForEachSlice(
      out, call.in(1),
      [&](int64_t to, int64_t from) { moves.emplace_back(to, from); }));
  std::ranges::sort(moves);
  return WithWideType(out.dtype(), [&]<typename W>() {
    for (size_t first = 0, end = 0; first < moves.size(); first = end) {
      const int64_t to = moves[first].first;
      while (end < moves.size() && moves[end].first == to) ++end;
      std::array<W, kChunk> x;
      std::array<Total<W>, kChunk> totals;
      for (int64_t at = 0; at < slice; at += kChunk) {
        const int64_t count = std::min(kChunk, slice - at);
        Load(out, {to + at}, x.data(), count);
        for (int64_t i = 0; i < count; ++i) totals[i] = {x[i], 0};
        for (size_t m = first; m < end; ++m) {
          Load(updates, {moves[m].second + at}, x.data(), count);
          for (int64_t i = 0; i < count; ++i) totals[i].Add(combiner, x[i]);
        }
        for (int64_t i = 0; i < count; ++i) x[i] = totals[i].value();
        Store(x.data(), out, {to + at}, count);
      }
    }
    return absl::OkStatus();
  });
}

}  // namespace tfn::reference

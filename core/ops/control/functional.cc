// MapFn, Fold and Scan: loops over the rows of tensors.

#include <utility>

#include "core/ops/kit/op_kit.h"
#include "core/ops/list/tensor_array.h"
#include "core/ops/state/effects.h"
#include "core/trace/control_flow.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

// The number of rows, which all elements must share.
Value CountRows(ValueSpan elements) {
  TFN_RETURN_IF_ERROR(StatusOf(elements));
  if (elements.empty()) return ValueError("there is no tensor to loop over");
  int64_t rows = kUnknown;
  for (const Value& element : elements) {
    if (element.rank() == 0)
      return ValueError("cannot loop over the rows of a scalar");
    const absl::StatusOr<int64_t> merged =
        MergeSizes(rows, element.shape().dim(0), "the counts of rows");
    if (!merged.ok()) return ValueError(merged.status().message());
    rows = *merged;
  }
  const auto rows_of = [](const Value& element) {
    return GetItem(Shape(element), IntConstant(0));
  };
  Value count = rows != kUnknown ? IntConstant(rows) : rows_of(elements[0]);
  for (const Value& element : elements) {
    if (elements.size() == 1 || element.shape().dim(0) != kUnknown) continue;
    const Value message =
        Constant(Tensor::Scalar<std::string>("the counts of rows differ"));
    const Value own = rows_of(element);
    TFN_RETURN_IF_ERROR(
        Assert(Apply("Equal", {own, count}), {message, own, count}).status());
  }
  return count;
}

Values RowsAt(ValueSpan elements, const Value& index) {
  Values rows;
  for (const Value& element : elements) rows.push_back(GetItem(element, index));
  return rows;
}

// A loop that carries accumulators, and writes a row of each array in each
// turn.
class RowLoop {
 public:
  // Gives the next accumulators, and adds the rows to write.
  using Step = absl::FunctionRef<absl::StatusOr<Values>(
      ValueSpan accumulators, ValueSpan rows, Values& written)>;

  RowLoop(ValueSpan elements, bool reverse)
      : elements_(elements), count_(CountRows(elements)), reverse_(reverse) {}

  const absl::Status& status() const { return count_.status(); }
  Value IndexAt(const Value& turn) const {
    return reverse_ ? count_ - 1 - turn : turn;
  }

  absl::Status AddArray(const TensorSpec& spec) {
    TFN_ASSIGN_OR_RETURN(
        TensorArray array,
        TensorArray::New(spec.dtype, count_, {.element_shape = spec.shape}));
    arrays_.push_back(std::move(array));
    return absl::OkStatus();
  }

  absl::Status Write(std::vector<TensorArray>& arrays, const Value& index,
                     ValueSpan rows) const {
    if (rows.size() != arrays.size()) {
      return ValueError("the function gives ", rows.size(),
                        " tensors, but must give ", arrays.size());
    }
    for (size_t i = 0; i < rows.size(); ++i) {
      TFN_ASSIGN_OR_RETURN(arrays[i], arrays[i].Write(index, rows[i]));
    }
    return absl::OkStatus();
  }
  absl::Status WriteFirst(ValueSpan rows) {
    return Write(arrays_, IndexAt(IntConstant(0)), rows);
  }

  // Returns the last accumulators.
  absl::StatusOr<Values> Run(int64_t first_turn, Values accumulators,
                             Step step) {
    // Outside a trace the arrays change in place, and need not be carried.
    const size_t carried = Trace::Current() != nullptr ? arrays_.size() : 0;
    Values state = {IntConstant(first_turn)};
    for (size_t i = 0; i < carried; ++i) state.push_back(arrays_[i].flow());
    state.insert(state.end(), accumulators.begin(), accumulators.end());

    const auto condition = [&](ValueSpan now) {
      return Apply("Less", {now[0], count_});
    };
    const auto body = [&](ValueSpan now) -> absl::StatusOr<Values> {
      const Value index = IndexAt(now[0]);
      Values written;
      TFN_ASSIGN_OR_RETURN(
          const Values results,
          step(now.subspan(1 + carried), RowsAt(elements_, index), written));
      std::vector<TensorArray> arrays = arrays_;
      for (size_t i = 0; i < carried; ++i)
        arrays[i] = arrays_[i].WithFlow(now[1 + i]);
      TFN_RETURN_IF_ERROR(Write(arrays, index, written));
      Values next = {now[0] + 1};
      for (size_t i = 0; i < carried; ++i) next.push_back(arrays[i].flow());
      next.insert(next.end(), results.begin(), results.end());
      return next;
    };
    TFN_ASSIGN_OR_RETURN(state, While(condition, body, state));
    for (size_t i = 0; i < carried; ++i)
      arrays_[i] = arrays_[i].WithFlow(state[1 + i]);
    return Values(state.begin() + 1 + static_cast<int64_t>(carried),
                  state.end());
  }

  absl::StatusOr<Values> Stacked() const {
    Values stacked;
    for (const TensorArray& array : arrays_) stacked.push_back(array.Stack());
    TFN_RETURN_IF_ERROR(StatusOf(stacked));
    return stacked;
  }

 private:
  ValueSpan elements_;
  Value count_;
  bool reverse_;
  std::vector<TensorArray> arrays_;
};

absl::StatusOr<Values> Accumulate(FoldBody body, ValueSpan elements,
                                  const std::optional<Values>& initial,
                                  bool reverse, bool keep_all) {
  RowLoop loop(elements, reverse);
  TFN_RETURN_IF_ERROR(loop.status());
  Values first =
      initial ? *initial : RowsAt(elements, loop.IndexAt(IntConstant(0)));
  TFN_RETURN_IF_ERROR(StatusOf(first));
  if (keep_all) {
    for (const Value& value : first)
      TFN_RETURN_IF_ERROR(loop.AddArray(value.spec()));
    if (!initial) TFN_RETURN_IF_ERROR(loop.WriteFirst(first));
  }
  const auto step = [&](ValueSpan accumulators, ValueSpan rows,
                        Values& written) {
    absl::StatusOr<Values> next = body(accumulators, rows);
    if (keep_all && next.ok()) written = *next;
    return next;
  };
  TFN_ASSIGN_OR_RETURN(Values last,
                       loop.Run(initial ? 0 : 1, std::move(first), step));
  return keep_all ? loop.Stacked() : std::move(last);
}

}  // namespace

absl::StatusOr<Values> MapFn(MapBody body, ValueSpan elements,
                             absl::Span<const TensorSpec> results) {
  RowLoop loop(elements, false);
  TFN_RETURN_IF_ERROR(loop.status());
  for (const TensorSpec& spec : results)
    TFN_RETURN_IF_ERROR(loop.AddArray(spec));
  const auto step = [&](ValueSpan, ValueSpan rows,
                        Values& written) -> absl::StatusOr<Values> {
    TFN_ASSIGN_OR_RETURN(written, body(rows));
    return Values();
  };
  TFN_RETURN_IF_ERROR(loop.Run(0, {}, step).status());
  return loop.Stacked();
}

absl::StatusOr<Values> Fold(FoldBody body, ValueSpan elements,
                            const std::optional<Values>& initial,
                            bool reverse) {
  return Accumulate(body, elements, initial, reverse, false);
}

absl::StatusOr<Values> Scan(FoldBody body, ValueSpan elements,
                            const std::optional<Values>& initial,
                            bool reverse) {
  return Accumulate(body, elements, initial, reverse, true);
}

}  // namespace tfn

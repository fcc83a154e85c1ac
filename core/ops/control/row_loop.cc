#include "core/ops/control/row_loop.h"

#include <algorithm>
#include <utility>

#include "core/ops/array/array.h"
#include "core/ops/math/math.h"
#include "core/ops/state/effects.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

Value CountRows(ValueSpan elements) {
  TFN_RETURN_IF_ERROR(StatusOf(elements));
  const auto is_scalar = [](const Value& each) { return each.rank() == 0; };
  if (elements.empty() || std::ranges::any_of(elements, is_scalar)) {
    return ValueError(
        "the elements to loop over must be a tensor, or a nest of them, of "
        "rank 1 or more");
  }
  constexpr std::string_view kMismatch =
      "the tensors to loop over differ in length: ";
  int64_t known = kUnknown;
  Values counts;  // Those that are known only at run time.
  for (const Value& element : elements) {
    const int64_t rows = element.shape().dim(0);
    if (rows == kUnknown) {
      counts.push_back(GetItem(Shape(element), IntConstant(0)));
    } else if (known != kUnknown && known != rows) {
      return ValueError(kMismatch, known, " and ", rows);
    } else {
      known = rows;
    }
  }
  if (known != kUnknown) counts.push_back(IntConstant(known));
  const Value& count = counts.back();
  for (const Value& other : ValueSpan(counts).first(counts.size() - 1)) {
    const Value message = Constant(Tensor::Scalar(std::string(kMismatch)));
    TFN_RETURN_IF_ERROR(
        Assert(Apply("Equal", {other, count}), {message, other, count})
            .status());
  }
  return count;
}

// Takes the accumulators and the rows. Returns the next accumulators, and sets
// the iteration's results.
using Step = absl::FunctionRef<absl::StatusOr<Values>(
    ValueSpan accumulators, ValueSpan rows, Values& results)>;

// Returns the stacked results, or if there are none the last accumulators.
absl::StatusOr<Values> Run(const RowLoop& loop, ValueSpan accumulators,
                           Step step) {
  Values all = loop.InitialState();
  const size_t size = all.size();
  all.insert(all.end(), accumulators.begin(), accumulators.end());
  const auto condition = [&](ValueSpan now) { return loop.HasNext(now); };
  const auto body = [&](ValueSpan now) -> absl::StatusOr<Values> {
    TFN_ASSIGN_OR_RETURN(const Values rows, loop.Rows(now));
    Values results;
    TFN_ASSIGN_OR_RETURN(const Values carried,
                         step(now.subspan(size), rows, results));
    TFN_ASSIGN_OR_RETURN(Values next, loop.NextState(now, results));
    next.insert(next.end(), carried.begin(), carried.end());
    return next;
  };
  TFN_ASSIGN_OR_RETURN(all, While(condition, body, all));
  if (!loop.arrays().empty()) return loop.StackResults(all);
  return Values(all.begin() + static_cast<int64_t>(size), all.end());
}

absl::StatusOr<Values> Accumulate(FoldBody body, ValueSpan elements,
                                  const std::optional<Values>& initial,
                                  bool reverse, bool is_scan) {
  TFN_ASSIGN_OR_RETURN(
      RowLoop loop, RowLoop::New({elements.begin(), elements.end()}, reverse));
  TFN_ASSIGN_OR_RETURN(const Values first,
                       initial ? *initial : loop.TakeFirstRows());
  TFN_RETURN_IF_ERROR(StatusOf(first));
  if (is_scan) {
    std::vector<TensorSpec> specs;
    for (const Value& value : first) specs.push_back(value.spec());
    TFN_RETURN_IF_ERROR(loop.DeclareResults(specs));
  }
  return Run(loop, first,
             [&](ValueSpan accumulators, ValueSpan rows, Values& results) {
               absl::StatusOr<Values> next = body(accumulators, rows);
               if (is_scan && next.ok()) results = *next;
               return next;
             });
}

}  // namespace

RowLoop::RowLoop(Values elements, Value count, bool reverse)
    : elements_(std::move(elements)),
      count_(std::move(count)),
      reverse_(reverse),
      is_traced_(Trace::Current() != nullptr) {}

absl::StatusOr<RowLoop> RowLoop::New(Values elements, bool reverse) {
  Value count = CountRows(elements);
  TFN_RETURN_IF_ERROR(count.status());
  return RowLoop(std::move(elements), std::move(count), reverse);
}

absl::StatusOr<Values> RowLoop::TakeFirstRows() {
  TFN_ASSIGN_OR_RETURN(first_rows_, Rows({IntConstant(0)}));
  return first_rows_;
}

absl::Status RowLoop::DeclareResults(absl::Span<const TensorSpec> specs,
                                     bool infer_shape) {
  for (const TensorSpec& spec : specs) {
    TFN_ASSIGN_OR_RETURN(
        TensorArray array,
        TensorArray::New(
            spec.dtype, count_,
            {.infer_shape = infer_shape,
             .element_shape = infer_shape ? spec.shape : PartialShape()}));
    if (!first_rows_.empty()) {
      TFN_ASSIGN_OR_RETURN(array, array.Write(IndexOf(IntConstant(0)),
                                              first_rows_.at(arrays_.size())));
    }
    arrays_.push_back(std::move(array));
  }
  return absl::OkStatus();
}

Values RowLoop::InitialState() const {
  Values state = {IntConstant(first_rows_.empty() ? 0 : 1)};
  for (const TensorArray& array : arrays_) {
    if (is_traced_) state.push_back(array.flow());
  }
  return state;
}

Value RowLoop::HasNext(ValueSpan state) const {
  return Apply("Less", {state[0], count_});
}

absl::StatusOr<Values> RowLoop::Rows(ValueSpan state) const {
  const Value index = IndexOf(state[0]);
  Values rows;
  for (const Value& element : elements_)
    rows.push_back(GetItem(element, index));
  TFN_RETURN_IF_ERROR(StatusOf(rows));
  return rows;
}

absl::StatusOr<Values> RowLoop::NextState(ValueSpan state,
                                          ValueSpan results) const {
  if (results.size() != arrays_.size()) {
    return ValueError("the function gives ", results.size(),
                      " tensors, but must give ", arrays_.size());
  }
  Values next = {state[0] + 1};
  const Value index = results.empty() ? Value() : IndexOf(state[0]);
  for (size_t i = 0; i < results.size(); ++i) {
    TFN_ASSIGN_OR_RETURN(const TensorArray array,
                         ArrayIn(state, i).Write(index, results[i]));
    if (is_traced_) next.push_back(array.flow());
  }
  return next;
}

absl::StatusOr<Values> RowLoop::StackResults(ValueSpan state) const {
  Values stacked;
  for (size_t i = 0; i < arrays_.size(); ++i)
    stacked.push_back(ArrayIn(state, i).Stack());
  TFN_RETURN_IF_ERROR(StatusOf(stacked));
  return stacked;
}

Value RowLoop::IndexOf(const Value& iteration) const {
  return reverse_ ? count_ - 1 - iteration : iteration;
}

TensorArray RowLoop::ArrayIn(ValueSpan state, size_t i) const {
  return is_traced_ ? arrays_[i].WithFlow(state[1 + i]) : arrays_[i];
}

absl::StatusOr<Values> MapFn(MapBody body, ValueSpan elements,
                             absl::Span<const TensorSpec> results) {
  TFN_ASSIGN_OR_RETURN(RowLoop loop,
                       RowLoop::New({elements.begin(), elements.end()}, false));
  TFN_RETURN_IF_ERROR(loop.DeclareResults(results));
  const auto step = [&](ValueSpan, ValueSpan rows,
                        Values& mapped) -> absl::StatusOr<Values> {
    TFN_ASSIGN_OR_RETURN(mapped, body(rows));
    return Values();
  };
  return Run(loop, {}, step);
}

absl::StatusOr<Values> Fold(FoldBody body, ValueSpan elements,
                            const std::optional<Values>& initial,
                            bool reverse) {
  return Accumulate(body, elements, initial, reverse, /*is_scan=*/false);
}

absl::StatusOr<Values> Scan(FoldBody body, ValueSpan elements,
                            const std::optional<Values>& initial,
                            bool reverse) {
  return Accumulate(body, elements, initial, reverse, /*is_scan=*/true);
}

}  // namespace tfn

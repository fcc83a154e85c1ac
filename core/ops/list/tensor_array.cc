#include "core/ops/list/tensor_array.h"

#include <utility>

#include "core/ops/kit/axes.h"
#include "core/ops/list/list_kit.h"
#include "core/tensor/memory_limit.h"
#include "core/trace/trace.h"

namespace tfn {

struct TensorArray::Traits {
  DType dtype;
  Options options;
  int64_t static_size;  // Or kUnknown.
};

// An array that is written outside a trace keeps its elements apart, where
// tapes see them as they are, until something needs them as one list value.
struct TensorArray::Contents {
  Value flow;                      // Null while only `elements` is up to date.
  std::optional<Values> elements;  // Null for one that was never written.
};

namespace {

Value AsIndex(const Value& index) {
  return IsInteger(index.dtype()) ? CountsAsInt32(index) : index;
}

// The index of an access that happens at once.
absl::StatusOr<int64_t> IndexNow(const Value& index, int64_t size,
                                 bool may_grow) {
  TFN_ASSIGN_OR_RETURN(const Tensor value, index.ToHost());
  if (!IsInteger(value.dtype()) || value.rank() != 0) {
    return TypeError("a TensorArray index must be an integer scalar, but is ",
                     index.spec().ToString());
  }
  const int64_t at = IntAt(value, 0);
  if (at >= 0 && (at < size || (may_grow && at < INT32_MAX))) return at;
  return InvalidArgument("index ", at,
                         " is out of range for a TensorArray of size ", size);
}

PartialShape RowShape(const PartialShape& shape) {
  return shape.rank() > 0 ? DimsView(shape.dims()).subspan(1) : PartialShape();
}

}  // namespace

TensorArray::TensorArray(std::shared_ptr<Traits> traits, Value flow)
    : traits_(std::move(traits)),
      contents_(std::make_shared<Contents>(Contents{std::move(flow)})) {}

absl::StatusOr<TensorArray> TensorArray::New(DType dtype, const Aux& size,
                                             Options options) {
  if (!IsIn(dtype, kData))
    return TypeError("a TensorArray cannot hold ", dtype);
  Value flow =
      ListNew(dtype, AsIndex(size), ShapeConstant(options.element_shape));
  TFN_RETURN_IF_ERROR(flow.status());
  const Tensor count = size.static_value();
  const int64_t static_size =
      count && !options.dynamic_size ? IntAt(count, 0) : kUnknown;
  TensorArray array(
      std::make_shared<Traits>(Traits{dtype, std::move(options), static_size}),
      std::move(flow));
  if (Trace::Current() == nullptr) {
    TFN_RETURN_IF_ERROR(CheckRoomForList(IntAt(count, 0), sizeof(Value)));
    array.contents_->elements.emplace(IntAt(count, 0));
  }
  return array;
}

DType TensorArray::dtype() const { return traits_->dtype; }
bool TensorArray::dynamic_size() const { return traits_->options.dynamic_size; }
bool TensorArray::infer_shape() const { return traits_->options.infer_shape; }
PartialShape TensorArray::element_shape() const {
  return traits_->options.element_shape;
}

const Value& TensorArray::flow() const {
  Value& flow = contents_->flow;
  if (!flow.is_null()) return flow;
  // The list outlives any trace that asks for it.
  std::optional<Trace::Scope> at_once;
  if (Trace::Current() != nullptr) at_once.emplace(nullptr);
  const Values& elements = *contents_->elements;
  const auto is_like_first = [&](const Value& element) {
    return !element.is_null() && element.shape() == elements[0].shape();
  };
  if (!elements.empty() && std::ranges::all_of(elements, is_like_first)) {
    return flow = ListOfRows(tfn::Stack(elements));
  }
  flow = ListNew(dtype(), int64_t{std::ssize(elements)},
                 ShapeConstant(element_shape()));
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (!elements[i].is_null()) flow = ListSet(flow, i, elements[i]);
  }
  return flow;
}

TensorArray TensorArray::WithFlow(Value flow) const {
  return {traits_, std::move(flow)};
}

int64_t TensorArray::static_size() const { return traits_->static_size; }

TensorArray TensorArray::Detached(Value flow) const {
  return {std::make_shared<Traits>(Traits{dtype(), traits_->options, kUnknown}),
          std::move(flow)};
}

bool TensorArray::has_elements() const {
  return contents_->elements && Trace::Current() == nullptr;
}

Value TensorArray::Size() const {
  if (has_elements()) return IntConstant(std::ssize(*contents_->elements));
  return traits_->static_size != kUnknown ? IntConstant(traits_->static_size)
                                          : ListLength(flow());
}

Value TensorArray::Read(const Aux& index) const {
  if (has_elements()) {
    const Values& elements = *contents_->elements;
    TFN_ASSIGN_OR_RETURN(const int64_t at,
                         IndexNow(index, std::ssize(elements), false));
    if (!elements[at].is_null()) return elements[at];
    if (element_shape().is_known())
      return Zeros(element_shape().dims(), dtype());
  }
  return ListGet(flow(), AsIndex(index), dtype(),
                 ShapeConstant(element_shape()));
}

Value TensorArray::Stack() const {
  return ListStack(flow(), dtype(), ShapeConstant(element_shape()),
                   traits_->static_size);
}

Value TensorArray::Gather(const Aux& indices) const {
  if (infer_shape()) return tfn::Gather(Stack(), indices, 0);
  const auto read = [&](ValueSpan index) -> absl::StatusOr<Values> {
    return Values{Read(index[0])};
  };
  TFN_ASSIGN_OR_RETURN(const Values rows, MapFn(read, {indices}, {{dtype()}}));
  return rows[0];
}

Value TensorArray::Concat() const {
  return ListConcat(flow(), dtype(), ShapeConstant(element_shape()));
}

absl::StatusOr<TensorArray> TensorArray::Write(const Aux& index,
                                               const Value& value) {
  TFN_RETURN_IF_ERROR(value.status());
  TFN_RETURN_IF_ERROR(Admit(value.dtype(), value.shape()));
  if (Trace::Current() == nullptr && !contents_->elements &&
      flow().is_eager()) {
    // Taking the list apart once keeps each later write cheap.
    TFN_RETURN_IF_ERROR(flow().tensor().checked_object<TensorList>().status());
    const auto& list = flow().tensor().object<TensorList>();
    TFN_RETURN_IF_ERROR(CheckRoomForList(list.length(), kLeastTensorBytes));
    Values elements(list.length());
    for (int64_t i = 0; i < list.length(); ++i) {
      if (list.Get(i).ok())
        elements[i] = ListGet(flow(), i, dtype(), ShapeConstant({}));
    }
    contents_->elements = std::move(elements);
  }
  if (!has_elements())
    return Update(ListSet(flow(), AsIndex(index), value, dynamic_size()));
  if (!value.is_eager()) return value.ToHost().status();
  Values& elements = *contents_->elements;
  TFN_ASSIGN_OR_RETURN(const int64_t at,
                       IndexNow(index, std::ssize(elements), dynamic_size()));
  if (at >= std::ssize(elements)) {
    TFN_RETURN_IF_ERROR(CheckRoomForList(at + 1, sizeof(Value)));
    elements.resize(at + 1);
  }
  elements[at] = value;
  contents_->flow = Value();
  return *this;
}

absl::StatusOr<TensorArray> TensorArray::Unstack(const Value& value) {
  TFN_RETURN_IF_ERROR(value.status());
  TFN_RETURN_IF_ERROR(Admit(value.dtype(), RowShape(value.shape())));
  const int64_t rows = value.rank() > 0 ? value.shape().dim(0) : kUnknown;
  if (rows != kUnknown && rows == traits_->static_size)
    return Update(ListOfRows(value));
  // The elements beyond the rows stay as they are.
  return Scatter(Range(0, GetItem(Shape(value), IntConstant(0)), 1), value);
}

absl::StatusOr<TensorArray> TensorArray::Scatter(const Aux& indices,
                                                 const Value& value) {
  TFN_RETURN_IF_ERROR(StatusOf({indices, value}));
  TFN_RETURN_IF_ERROR(Admit(value.dtype(), RowShape(value.shape())));
  if (indices.rank() > 1 || indices.rank() == 0 || value.rank() == 0 ||
      !MergeSizes(indices.shape().dim(0), value.shape().dim(0), "").ok()) {
    return ValueError("cannot scatter a value of shape ", value.shape(),
                      " at indices of shape ", indices.shape());
  }
  if (Trace::Current() == nullptr) {
    for (int64_t i = 0; i < value.shape().dim(0); ++i) {
      const Value row = IntConstant(i);
      TFN_RETURN_IF_ERROR(
          Write(GetItem(indices, row), GetItem(value, row)).status());
    }
    return *this;
  }
  const auto write = [&](ValueSpan flow,
                         ValueSpan row) -> absl::StatusOr<Values> {
    return Values{ListSet(flow[0], AsIndex(row[0]), row[1], dynamic_size())};
  };
  TFN_ASSIGN_OR_RETURN(Values flows,
                       Fold(write, {indices, value}, Values{flow()}, false));
  return Update(std::move(flows[0]));
}

absl::Status TensorArray::Admit(DType dtype, const PartialShape& shape) const {
  if (dtype != this->dtype()) {
    return TypeError("cannot write a ", dtype, " value to a TensorArray of ",
                     this->dtype());
  }
  PartialShape& known = traits_->options.element_shape;
  std::optional<PartialShape> both = known.Intersect(shape);
  if (!both) {
    return ValueError(
        "cannot write a value of shape ", shape,
        " to a TensorArray whose elements have shape ", known,
        infer_shape()
            ? ". For elements of several shapes, pass infer_shape=False."
            : "");
  }
  if (infer_shape()) known = *std::move(both);
  return absl::OkStatus();
}

absl::StatusOr<TensorArray> TensorArray::Update(Value flow) {
  TFN_RETURN_IF_ERROR(flow.status());
  if (flow.graph() != contents_->flow.graph()) return WithFlow(std::move(flow));
  *contents_ = {std::move(flow)};
  return *this;
}

}  // namespace tfn

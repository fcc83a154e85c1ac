// A box is a string that holds a ragged tensor, so that whatever can stack,
// slice or list strings can do so with ragged tensors. TensorFlow uses a
// variant for that, but here a variant is always a single handle.
//
// It has the dtype, the ragged rank, the splits of each ragged axis, the shape
// of the values and their elements. Numbers are int64, and a list of them or a
// string comes after its length.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/host_op.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/ragged/ragged.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using NestedSplits = std::vector<Dims>;

void Append(std::string& box, int64_t number) {
  box.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

// The box of the rows from `begin` up to `end`.
std::string Box(absl::Span<const Dims> nested, const Tensor& values,
                int64_t begin, int64_t end) {
  std::string box;
  Append(box, static_cast<int64_t>(values.dtype()));
  Append(box, std::ssize(nested));
  for (const Dims& splits : nested) {
    Append(box, end - begin + 1);
    for (int64_t i = begin; i <= end; ++i)
      Append(box, splits[i] - splits[begin]);
    begin = splits[begin];
    end = splits[end];
  }
  const DimsView element = DimsView(values.shape()).subspan(1);
  Append(box, values.rank());
  for (const int64_t size : Joined({{end - begin}, element})) Append(box, size);
  const int64_t width = NumElements(element);
  if (values.dtype() != DType::kString) {
    const size_t bytes = width * SizeOf(values.dtype());
    return std::move(
        box.append(static_cast<const char*>(values.raw()) + begin * bytes,
                   (end - begin) * bytes));
  }
  for (int64_t i = begin * width; i < end * width; ++i) {
    const std::string& text = values.elements<std::string>()[i];
    Append(box, std::ssize(text));
    box += text;
  }
  return box;
}

// The inputs are the values, and then the splits.
absl::Status InferBox(InferContext& c) {
  for (int i = 1; i < c.num_inputs(); ++i)
    TFN_RETURN_IF_ERROR(c.ShapeOfRank(i, 1).status());
  if (c.shape(0).rank() == 0)
    return InvalidArgument("the values of a ragged tensor cannot be a scalar");
  if (!c.attr<bool>("batched_input")) return c.Output(Dims());
  if (c.num_inputs() == 1) return c.Output(Dims{c.shape(0).dim(0)});
  const int64_t splits = c.shape(1).dim(0);
  return c.Output(Dims{splits > 0 ? splits - 1 : kUnknown});
}

absl::Status RunBox(HostOp& c) {
  const Tensor& values = c.input(0);
  NestedSplits nested(c.num_inputs() - 1);
  int64_t rows = values.shape()[0];
  for (int i = c.num_inputs() - 1; i > 0; --i) {
    nested[i - 1] = c.Ints(i);
    TFN_RETURN_IF_ERROR(CheckRowSplits(nested[i - 1], rows));
    rows = std::ssize(nested[i - 1]) - 1;
  }
  if (!c.attr<bool>("batched_input"))
    return c.Output(0, Tensor::Scalar(Box(nested, values, 0, rows)));
  if (nested.empty())
    return InvalidArgument("only a ragged tensor has rows to box");
  TFN_ASSIGN_OR_RETURN(const absl::Span<std::string> boxes,
                       c.Allocate<std::string>(0, {rows}));
  for (int64_t i = 0; i < rows; ++i) {
    boxes[i] = Box(absl::MakeConstSpan(nested).subspan(1), values, nested[0][i],
                   nested[0][i + 1]);
    TFN_RETURN_IF_ERROR(c.Reserve(std::ssize(boxes[i])));
  }
  return absl::OkStatus();
}

// Any string may be passed for a box, so each read is checked.
class Reader {
 public:
  explicit Reader(std::string_view box) : rest_(box) {}

  absl::StatusOr<std::string_view> Bytes(int64_t count, size_t size = 1) {
    if (count < 0 || static_cast<size_t>(count) > rest_.size() / size)
      return InvalidArgument("a string is not the box of a ragged tensor");
    const std::string_view taken = rest_.substr(0, count * size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  absl::StatusOr<Dims> Numbers(int64_t count) {
    TFN_ASSIGN_OR_RETURN(const std::string_view bytes,
                         Bytes(count, sizeof(int64_t)));
    Dims numbers(count);
    bytes.copy(reinterpret_cast<char*>(numbers.data()), bytes.size());
    return numbers;
  }
  absl::StatusOr<Dims> List() {
    TFN_ASSIGN_OR_RETURN(const Dims count, Numbers(1));
    return Numbers(count[0]);
  }
  // Those of a string, or all of `count` plain elements.
  absl::StatusOr<std::string_view> Elements(DType dtype, int64_t count) {
    if (dtype != DType::kString) return Bytes(count, SizeOf(dtype));
    TFN_ASSIGN_OR_RETURN(const Dims length, Numbers(1));
    return Bytes(length[0]);
  }

 private:
  std::string_view rest_;
};

// The contents of boxes, with the rows of each after those of the last.
class Joiner {
 public:
  Joiner(DType dtype, int64_t ragged_rank)
      : dtype_(dtype), nested_(ragged_rank + 1, Dims{0}) {}

  absl::Status Add(std::string_view box) {
    Reader reader(box);
    TFN_ASSIGN_OR_RETURN(const Dims head, reader.Numbers(2));
    const int64_t axes = std::ssize(nested_) - 1;
    if (head != Dims{static_cast<int64_t>(dtype_), axes}) {
      return InvalidArgument("a box does not hold a tensor of ", dtype_,
                             " with ", axes, " ragged axes");
    }
    NestedSplits own(axes + 1);
    for (Dims& splits : absl::MakeSpan(own).subspan(1)) {
      TFN_ASSIGN_OR_RETURN(splits, reader.List());
    }
    TFN_ASSIGN_OR_RETURN(const Dims shape, reader.List());
    TFN_RETURN_IF_ERROR(AddShape(shape));
    int64_t rows = shape[0];
    for (int64_t axis = axes; axis >= 0; --axis) {
      if (axis == 0) own[0] = {0, rows};
      TFN_RETURN_IF_ERROR(CheckRowSplits(own[axis], rows));
      rows = std::ssize(own[axis]) - 1;
      const int64_t before = nested_[axis].back();
      for (int64_t i = 1; i <= rows; ++i)
        nested_[axis].push_back(before + own[axis][i]);
    }
    const int64_t count = NumElements(shape);
    for (int64_t i = 0; i < (dtype_ == DType::kString ? count : 1); ++i) {
      TFN_ASSIGN_OR_RETURN(pieces_.emplace_back(),
                           reader.Elements(dtype_, count));
    }
    return absl::OkStatus();
  }

  // The first has a row for each box.
  const NestedSplits& nested() const { return nested_; }

  absl::StatusOr<Tensor> values() const {
    TFN_ASSIGN_OR_RETURN(Tensor values,
                         Tensor::Allocate(dtype_, shape_.value_or(Dims{0})));
    if (dtype_ == DType::kString) {
      std::ranges::copy(pieces_, values.mutable_elements<std::string>().data());
      return values;
    }
    char* next = static_cast<char*>(values.mutable_raw());
    for (const std::string_view piece : pieces_) {
      if (dtype_ == DType::kBool &&
          piece.find_first_not_of({"\0\1", 2}) != std::string_view::npos) {
        return InvalidArgument("a box holds a bool that is not 0 or 1");
      }
      next += piece.copy(next, piece.size());
    }
    return values;
  }

 private:
  absl::Status AddShape(const Dims& shape) {
    TFN_RETURN_IF_ERROR(CheckShape(shape));
    if (shape.empty()) return InvalidArgument("a box holds a scalar");
    if (!shape_) {
      shape_ = shape;
    } else if (DimsView(shape).subspan(1) == DimsView(*shape_).subspan(1)) {
      (*shape_)[0] += shape[0];
    } else {
      return InvalidArgument("values of the shapes ", ShapeText(*shape_),
                             " and ", ShapeText(shape),
                             " cannot be rows of one ragged tensor");
    }
    return CheckShape(*shape_);
  }

  DType dtype_;
  NestedSplits nested_;
  std::optional<Dims> shape_;
  std::vector<std::string_view> pieces_;
};

// The outputs are the values, and then the splits.
absl::Status InferUnbox(InferContext& c) {
  const int64_t axes = std::ssize(c.outputs()) - 1;
  if (c.shape(0).rank() > axes) {
    return InvalidArgument("boxes of shape ", c.shape(0), " make more than ",
                           axes, " ragged axes");
  }
  for (int i = 1; i <= axes; ++i) c.output(i).shape = PartialShape::OfRank(1);
  return absl::OkStatus();
}

absl::Status RunUnbox(HostOp& c) {
  const DimsView outer = c.input(0).shape();
  Joiner joiner(c.attr<DType>("Tvalues"),
                std::ssize(c.outputs()) - 1 - std::ssize(outer));
  for (const std::string& box : c.strings(0)) {
    TFN_RETURN_IF_ERROR(c.Step(std::ssize(box)));
    TFN_RETURN_IF_ERROR(joiner.Add(box));
  }
  int output = 1;
  for (size_t axis = 1; axis < outer.size(); ++axis) {
    const int64_t rows = NumElements(outer.first(axis));
    TFN_RETURN_IF_ERROR(c.Reserve(rows, sizeof(int64_t)));
    Dims splits = AllAxes(rows + 1);
    for (int64_t& split : splits) split *= outer[axis];
    TFN_RETURN_IF_ERROR(c.OutputInts(output++, splits));
  }
  for (size_t i = outer.empty() ? 1 : 0; i < joiner.nested().size(); ++i)
    TFN_RETURN_IF_ERROR(c.OutputInts(output++, joiner.nested()[i]));
  return c.Output(0, joiner.values());
}

Value BoxRagged(const Value& values, AuxSpan nested, bool by_rows) {
  Values inputs = {values};
  inputs.insert(inputs.end(), nested.begin(), nested.end());
  return Apply("BoxRagged", inputs, {{"batched_input", by_rows}});
}

absl::StatusOr<Values> UnboxRagged(const Aux& boxes, int64_t ragged_rank,
                                   DType dtype, DType splits_dtype) {
  return ApplyN("UnboxRagged", {boxes},
                {{"ragged_rank", ragged_rank},
                 {"Tvalues", dtype},
                 {"Tsplits", splits_dtype}});
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "BoxRagged",
      .signature = "values: T, splits: *Tsplits -> boxes: string",
      .types = {{"Tsplits", kIndices}},
      .attrs = {{"batched_input", false}},
      .infer = InferBox,
      .run_on_host = HostKernel(RunBox),
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "UnboxRagged",
      .signature =
          "boxes: string -> values: Tvalues, splits: ragged_rank*Tsplits",
      .types = {{"Tsplits", kIndices}},
      .attrs = {{"ragged_rank", AttrKind::kInt},
                {"Tvalues", AttrKind::kDType},
                {"Tsplits", DType::kInt64}},
      .infer = InferUnbox,
      .run_on_host = HostKernel(RunUnbox),
      .batch = BatchRowByRow,
  });
  // The importer makes lists of strings of the lists that hold these.
  RegisterExpansion({.name = "RaggedTensorToVariant",
                     .signature = "rt_nested_splits: *splits, rt_dense_values: "
                                  "Tvalues -> encoded_ragged: string",
                     .attrs = {{"RAGGED_RANK", AttrKind::kInt},
                               {"batched_input", AttrKind::kBool},
                               {"Tsplits", DType::kInt64}}},
                    [](const ExpandContext& c) {
                      return BoxRagged(
                          c.inputs().back(),
                          Values(c.inputs().begin(), c.inputs().end() - 1),
                          c.attr<bool>("batched_input"));
                    });
  RegisterExpansion(
      {.name = "RaggedTensorFromVariant",
       .signature = "encoded_ragged: string -> output_nested_splits: "
                    "output_ragged_rank*Tsplits, output_dense_values: Tvalues",
       .attrs = {{"input_ragged_rank", AttrKind::kInt},
                 {"output_ragged_rank", AttrKind::kInt},
                 {"Tvalues", AttrKind::kDType},
                 {"Tsplits", DType::kInt64}}},
      [](const ExpandContext& c) -> Expansion {
        TFN_ASSIGN_OR_RETURN(
            Values parts,
            UnboxRagged(c[0], c.attr<int64_t>("output_ragged_rank"),
                        c.attr<DType>("Tvalues"), c.attr<DType>("Tsplits")));
        std::ranges::rotate(parts, parts.begin() + 1);
        return parts;
      });
  RegisterBuilder("box_ragged", BoxRagged);
  RegisterBuilder("unbox_ragged", UnboxRagged);
});

}  // namespace
}  // namespace tfn

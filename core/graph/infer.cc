#include "core/graph/infer.h"

#include <algorithm>
#include <utility>

#include "core/graph/ports.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

// No real graph comes near this, and a damaged one must not exhaust memory.
constexpr int64_t kMaxOutputs = 1 << 20;
// An integer tensor with more elements than this is data, not a shape.
constexpr int64_t kMaxPartialInts = 2 * kMaxRank;

// What a type or count attribute stands for in one node.
struct Binding {
  std::string_view attr;
  std::string_view port;
  absl::Span<const ValueInfo* const> values;
};

const Binding* Find(absl::Span<const Binding> bindings, std::string_view attr) {
  const auto found = std::ranges::find(bindings, attr, &Binding::attr);
  return found == bindings.end() ? nullptr : &*found;
}

absl::Status CheckAllowed(const OpDef& op, const Port& port, DType dtype) {
  const auto rule =
      std::ranges::find(op.types, port.type, &OpDef::TypeRule::type);
  DTypeSet allowed = rule == op.types.end() ? kData : rule->allowed;
  if (port.type.empty()) allowed = SetOf(port.dtype);
  if (IsIn(dtype, allowed)) return absl::OkStatus();
  return TypeError("`", port.name, "` is ", dtype, ", but must be ",
                   NamesOf(allowed));
}

}  // namespace

absl::StatusOr<std::vector<ValueInfo>> CheckTypes(
    const Node& node, absl::Span<const ValueInfo* const> inputs) {
  const OpDef& op = *node.op;
  TFN_ASSIGN_OR_RETURN(
      const std::vector<int> sizes,
      PortSizes(op.inputs, static_cast<int>(inputs.size()), node));
  absl::InlinedVector<Binding, 4> bindings;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Port& port = op.inputs[i];
    const auto values = inputs.first(sizes[i]);
    inputs.remove_prefix(sizes[i]);
    if (values.empty() && !port.mixed &&
        (!port.type.empty() || op.FindAttr(port.count) < 0)) {
      return InvalidArgument("`", port.name, "` needs at least one tensor");
    }
    if (!port.type.empty()) bindings.push_back({port.type, port.name, values});
    if (!port.count.empty())
      bindings.push_back({port.count, port.name, values});
    for (const ValueInfo* value : values) {
      TFN_RETURN_IF_ERROR(CheckAllowed(op, port, value->dtype));
      if (port.mixed || port.type.empty()) continue;
      const Binding& first = *Find(bindings, port.type);
      if (value->dtype != first.values[0]->dtype) {
        return TypeError("`", first.port, "` is ", first.values[0]->dtype,
                         " and `", port.name, "` is ", value->dtype,
                         ", but their dtypes must match. Cast one of them.");
      }
    }
  }

  std::vector<ValueInfo> outputs;
  for (const Port& port : op.outputs) {
    const Binding* const bound = Find(bindings, port.type);
    if (port.mixed) {
      if (bound != nullptr) {
        for (const ValueInfo* value : bound->values)
          outputs.push_back({{value->dtype}});
      } else if (op.FindAttr(port.type) >= 0) {
        for (DType dtype : node.attr<std::vector<DType>>(port.type)) {
          TFN_RETURN_IF_ERROR(CheckAllowed(op, port, dtype));
          outputs.push_back({{dtype}});
        }
      }
      continue;
    }
    DType dtype = port.dtype;
    if (!port.type.empty()) {
      dtype = bound != nullptr ? bound->values[0]->dtype
                               : node.attr<DType>(port.type);
      TFN_RETURN_IF_ERROR(CheckAllowed(op, port, dtype));
    }
    int64_t count = 1;
    if (!port.count.empty()) {
      const Binding* const counted = Find(bindings, port.count);
      count = counted != nullptr ? std::ssize(counted->values)
                                 : node.attr<int64_t>(port.count);
    }
    if (count < 0 || count > kMaxOutputs) {
      return InvalidArgument("attribute ", port.count, " cannot be ", count);
    }
    outputs.insert(outputs.end(), count, {{dtype}});
  }
  return outputs;
}

absl::Status InferContext::Run() {
  TFN_RETURN_IF_ERROR(node_.op->infer(*this));
  for (const ValueInfo& output : outputs_) {
    Dims sizes = output.shape.dims();
    std::ranges::replace(sizes, kUnknown, 1);
    TFN_RETURN_IF_ERROR(CheckShape(sizes));
  }
  return absl::OkStatus();
}

absl::StatusOr<PartialShape> InferContext::ShapeOfRank(int i,
                                                       int64_t rank) const {
  if (!shape(i).has_rank()) return PartialShape::OfRank(rank);
  if (shape(i).rank() == rank) return shape(i);
  const std::vector<Port>& ports = node_.op->inputs;
  return InvalidArgument(
      std::ssize(ports) == num_inputs() ? absl::StrCat("`", ports[i].name, "`")
                                        : absl::StrCat("input ", i),
      " must have rank ", rank, ", but has shape ", shape(i));
}

Tensor InferContext::Constant(int i) {
  if (!input(i).constant) wanted_.push_back(i);
  return input(i).constant;
}

std::optional<Dims> InferContext::Ints(int i) {
  if (const Tensor value = Constant(i)) return IntsOf(value);
  if (shape(i).num_elements() == 0) return Dims();
  return std::nullopt;
}

std::optional<int64_t> InferContext::Int(int i) {
  const Tensor value = Constant(i);
  if (value && value.num_elements() == 1) return IntAt(value, 0);
  return std::nullopt;
}

std::optional<Dims> InferContext::PartialInts(int i) {
  if (const Tensor value = Constant(i)) return IntsOf(value);
  return PartialIntsOf(input(i));
}

absl::StatusOr<PartialShape> InferContext::AsShape(int i, bool allow_unknown) {
  if (shape(i).rank() > 1) return ShapeOfRank(i, 1);
  std::optional<Dims> sizes = PartialInts(i);
  if (!sizes || (allow_unknown && shape(i).rank() == 0)) return PartialShape();
  for (int64_t size : *sizes) {
    if (size != kNoValue && size < (allow_unknown ? kUnknown : 0)) {
      return InvalidArgument("a shape cannot have the size ", size);
    }
  }
  std::ranges::replace(*sizes, kNoValue, kUnknown);
  return PartialShape(*std::move(sizes));
}

std::optional<Dims> PartialIntsOf(const ValueInfo& info) {
  const int64_t count = info.shape.num_elements();
  if (!IsIn(info.dtype, kIndices) || count == kUnknown ||
      count > kMaxPartialInts) {
    return std::nullopt;
  }
  if (info.constant) return IntsOf(info.constant);
  return info.partial.empty() ? Dims(count, kNoValue) : info.partial;
}

absl::Status InferSameShape(InferContext& c) { return c.Output(c.shape(0)); }

absl::Status InferBroadcast(InferContext& c) {
  PartialShape shape = c.shape(0);
  for (int i = 1; i < c.num_inputs(); ++i) {
    TFN_ASSIGN_OR_RETURN(shape, Broadcast(shape, c.shape(i)));
  }
  return c.Output(std::move(shape));
}

absl::Status InferScalars(InferContext& c) {
  for (ValueInfo& output : c.outputs()) output.shape = PartialShape::Scalar();
  return absl::OkStatus();
}

absl::StatusOr<int64_t> MergeSizes(int64_t a, int64_t b,
                                   std::string_view what) {
  if (a == kUnknown || b == kUnknown || a == b) return std::max(a, b);
  return InvalidArgument(what, " differ: ", a, " and ", b);
}

}  // namespace tfn

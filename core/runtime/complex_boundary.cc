#include "core/runtime/complex_boundary.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/compile/passes/passes.h"
#include "core/program/complex_terms.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"

namespace tfn::runtime {
namespace {

// A list keeps its spare capacity, so that appending stays cheap.
absl::StatusOr<Tensor> ViewAs(const Tensor& value, const Type& type) {
  if (!type.is_list()) return value.View(type.dtype, type.shape);
  TensorList list = value.object<TensorList>();
  const int64_t length = list.length();
  if (type.kind == Type::Kind::kUnshapedList || list.capacity() == 0) {
    TFN_ASSIGN_OR_RETURN(Tensor empty, AllocateValue(type, list.memory()));
    TFN_RETURN_IF_ERROR(empty.object<TensorList>().Resize(length));
    return empty;
  }
  list.set_length(list.capacity());
  TFN_ASSIGN_OR_RETURN(const Tensor storage, list.Stack());
  Dims shape = type.shape;
  shape.insert(shape.begin(), list.capacity());
  Tensor view = TensorList::OfRows(storage.View(type.dtype, shape));
  view.object<TensorList>().set_length(length);
  return view;
}

absl::Status Retype(Tensor& value, const Type& type) {
  TFN_ASSIGN_OR_RETURN(value, ViewAs(value, type));
  return absl::OkStatus();
}

// Other instructions stay: a program of checks has them only so as to fail.
void RemoveUnreadReshapes(Program& program) {
  std::vector<bool> is_read(program.values.size());
  for (ValueId id : program.outputs) is_read[id] = true;
  const auto is_unread = [&](const Instruction& each) {
    return each.op == TFN_OP_RESHAPE && !is_read[each.outputs[0]];
  };
  for (const Instruction& each : std::views::reverse(program.instructions)) {
    if (is_unread(each)) continue;
    for (ValueId id : each.inputs) is_read[id] = true;
  }
  std::erase_if(program.instructions, is_unread);
}

}  // namespace

std::unique_ptr<ComplexBoundary> ComplexBoundary::TakeFrom(Program& program) {
  if (std::ranges::none_of(program.values, [](const Program::Value& value) {
        return IsComplex(value.type.dtype);
      })) {
    return nullptr;
  }
  const auto crossings = [&](const std::vector<ValueId>& ids) {
    std::vector<Crossing> found;
    for (size_t i = 0; i < ids.size(); ++i) {
      const Type& type = program.type(ids[i]);
      if (IsComplex(type.dtype)) found.push_back({i, type, StoredType(type)});
    }
    return found;
  };
  auto boundary = std::make_unique<ComplexBoundary>();
  boundary->inputs_ = crossings(program.inputs);
  boundary->outputs_ = crossings(program.outputs);
  for (Program::Value& value : program.values) {
    if (!IsComplex(value.type.dtype)) continue;
    value.type = StoredType(value.type);
    if (value.constant)
      value.constant = value.constant.View(value.type.dtype, value.type.shape);
  }
  // The reshapes at the boundary now change nothing.
  MergeViews(program);
  RemoveUnreadReshapes(program);
  return boundary;
}

absl::Status ComplexBoundary::Run(
    absl::Span<const Argument> inputs, absl::Span<Tensor> outputs,
    absl::FunctionRef<absl::Status(absl::Span<const Argument>)> run) const {
  constexpr size_t kFew = 8;
  absl::InlinedVector<Argument, kFew> arguments(inputs.begin(), inputs.end());
  absl::InlinedVector<Tensor, kFew> views(inputs_.size());
  for (size_t i = 0; i < views.size(); ++i) {
    const Crossing& input = inputs_[i];
    TFN_ASSIGN_OR_RETURN(views[i],
                         ViewAs(inputs[input.position].tensor(), input.stored));
  }
  for (size_t i = 0; i < views.size(); ++i) {
    Argument& argument = arguments[inputs_[i].position];
    if (argument.given()) argument.held() = Tensor();
    argument =
        argument.given() ? Argument::Give(views[i]) : Argument::Lend(views[i]);
  }
  absl::Status status = run(arguments);
  // What the run has not taken goes back to its holder.
  for (size_t i = 0; i < views.size(); ++i) {
    const Argument& input = inputs[inputs_[i].position];
    if (!input.given() || !views[i]) continue;
    status.Update(Retype(views[i], inputs_[i].type));
    input.held() = std::move(views[i]);
  }
  for (const Crossing& output : outputs_) {
    if (status.ok()) status = Retype(outputs[output.position], output.type);
  }
  return status;
}

}  // namespace tfn::runtime

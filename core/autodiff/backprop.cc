#include "core/autodiff/backprop.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "core/autodiff/host_gradient.h"
#include "core/ops/array/array.h"
#include "core/ops/array/gather.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/numerics_check.h"
#include "core/ops/list/list.h"
#include "core/ops/math/math.h"
#include "core/ops/state/effects.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

// A sum of gradients, in the dtype that the gradient of `value` has.
Value Rounded(const Value& total, const Value& value) {
  if (total.dtype() != DType::kFloat32 || value.dtype() == DType::kFloat32)
    return total;
  return Cast(total, GradientSpec(value.spec()).dtype);
}

// Whether the entry's one output is the value of its input.
bool IsReading(const Entry& entry) {
  return !entry.rule && entry.outputs.size() == 1 &&
         (entry.op->kind == OpKind::kVariableRead ||
          entry.op->kind == OpKind::kIdentity) &&
         entry.outputs[0].identity() != entry.inputs[0].identity();
}

// The gradient that a gather of rows from a tensor of `shape` sends back.
IndexedSlices SlicesOf(const Value& grad, const Value& indices, Dims shape) {
  if (indices.rank() == 1 && grad.rank() == std::ssize(shape))
    return {grad, indices};
  const Value flat = Reshape(indices, Dims{-1});
  const Value row = IntsConstant(DimsView(shape).subspan(1));
  const Value values =
      Reshape(grad, Concat({Shape(flat, row.dtype()), row}, 0));
  return {values, flat};
}

}  // namespace

TensorSpec GradientSpec(const TensorSpec& spec) {
  return spec.dtype == DType::kResource ? TensorSpec{spec.inner, spec.shape}
                                        : spec;
}

TensorSpec RunningSpec(const TensorSpec& spec) {
  TensorSpec running = GradientSpec(spec);
  if (IsFloat(running.dtype) && SizeOf(running.dtype) == 2)
    running.dtype = DType::kFloat32;
  return running;
}

Value ShapeOf(const Value& value) {
  if (value.shape().is_known()) return IntsConstant(value.shape().dims());
  return Shape(value.dtype() == DType::kResource ? ReadVariable(value) : value);
}

Backprop::Backprop(const Record& record, Options options)
    : options_(std::move(options)) {
  for (const Values* some : {&options_.sources, &options_.hidden}) {
    for (const Value& source : *some) sources_.insert(source.identity());
  }
  wanted_ = sources_;
  for (const std::shared_ptr<const Entry>& entry : record.entries()) {
    const bool depends = WantsInputOf(*entry);
    const Mask made = depends ? Mask() : MadeFromSources(*entry);
    if (!depends && !Any(made)) continue;
    entries_.push_back(entry);
    for (size_t i = 0; i < entry->outputs.size(); ++i) {
      if ((depends || made[i]) && record.Tracks(entry->outputs[i]))
        wanted_.insert(entry->outputs[i].identity());
    }
  }
  PlanSlices();
  slices_.Plan(entries_, sources_,
               [&](const Entry& entry) { return GivesSlices(entry); });
}

void Backprop::PlanSlices() {
  const auto plan = [&](const Value& source) {
    const PartialShape shape = source.shape();
    if (shape.is_known() && shape.rank() > 0 && shape.dim(0) > 0)
      sparse_.try_emplace(source.identity());
  };
  std::ranges::for_each(options_.sparse, plan);
  for (const Value& source : options_.sources) {
    if (source.dtype() == DType::kResource) plan(source);
  }
  if (sparse_.empty()) return;
  for (const std::shared_ptr<const Entry>& entry : entries_) {
    if (IsReading(*entry) && IsSparse(entry->inputs[0]) &&
        !IsSource(entry->outputs[0]) &&
        entry->outputs[0].shape() == entry->inputs[0].shape()) {
      sparse_.try_emplace(entry->outputs[0].identity());
    }
  }
}

bool Backprop::GivesSlices(const Entry& entry) const {
  return !sparse_.empty() && entry.inputs.size() > 1 &&
         IsSparse(entry.inputs[0]) &&
         TakesRows(*entry.op, entry.inputs, entry.attrs);
}

void Backprop::AddSlices(const Value& value, IndexedSlices part) {
  if (absl::Status status = StatusOf({part.values, part.indices}); !status.ok())
    return Fail(std::move(status));
  Dims shape = value.shape().dims();
  shape[0] = part.indices.shape().dim(0);
  if (part.values.is_symbolic())
    Refine(part.values, {part.values.dtype(), std::move(shape)});
  reached_.insert(value.identity());
  sparse_[value.identity()].push_back(std::move(part));
}

void Backprop::PassSlicesOn(const Entry& entry) {
  if (sparse_.empty() || !IsReading(entry) || IsSource(entry.outputs[0]))
    return;
  const auto node = sparse_.extract(entry.outputs[0].identity());
  if (node.empty()) return;
  for (IndexedSlices& part : node.mapped())
    AddSlices(entry.inputs[0], std::move(part));
}

bool Backprop::WantsInputOf(const Entry& entry) const {
  const auto is_wanted = [&](const Value& value) { return Wants(value); };
  return (entry.opaque && !options_.hidden.empty()) ||
         std::ranges::any_of(entry.inputs, is_wanted) ||
         std::ranges::any_of(entry.closure, is_wanted);
}

// The entry's outputs that were computed from another that is a source.
Mask Backprop::MadeFromSources(const Entry& entry) const {
  if (!entry.made_from) return {};
  Mask made(entry.outputs.size());
  for (int i = 0; i < std::ssize(entry.outputs); ++i) {
    if (IsSource(entry.outputs[i])) Merge(entry.made_from(i), made);
  }
  return made;
}

void Backprop::Add(const Value& value, const Value& gradient) {
  if (!gradient.ok()) return Fail(gradient.status());
  if (gradient.is_null() || !Wants(value)) return;
  if (gradient.is_symbolic()) Refine(gradient, value.spec());
  reached_.insert(value.identity());
  if (absl::Status status = totals_[value.identity()].Add(gradient);
      !status.ok()) {
    totals_.erase(value.identity());
    Fail(std::move(status));
  }
}

absl::Status Backprop::Run() {
  for (const std::shared_ptr<const Entry>& entry :
       std::views::reverse(entries_)) {
    if (!options_.keep_going) TFN_RETURN_IF_ERROR(status_);
    Visit(*entry);
  }
  return status_;
}

void Backprop::Visit(const Entry& entry) {
  const OriginScope origin(entry.source);
  std::optional<DeviceScope> device;
  if (entry.device != nullptr) device.emplace(entry.device);
  PassSlicesOn(entry);
  Step step(*this, entry);
  if (!flat_.empty() &&
      std::ranges::any_of(entry.outputs,
                          [&](const Value& value) { return IsFlat(value); })) {
    for (int i = 0; i < step.num_inputs(); ++i) step.MarkFlat(i);
  }
  if (SliceBatch* const batch = slices_.Find(entry)) {
    if (batch->Add(entry, step.has_grad(0) ? step.grad() : Value()))
      Add(batch->whole(), batch->Finish(Shape(batch->whole())));
    return;
  }
  if (!step.has_any_grad()) return;
  ReportPossibleReads(entry);
  if (GivesSlices(entry)) {
    return step.AddSlices(0, SlicesOf(step.grad(), entry.inputs[1],
                                      entry.inputs[0].shape().dims()));
  }
  if (entry.made_from) {
    CountInnerUses(entry, step);
    if (!WantsInputOf(entry)) return;
  }
  if (entry.rule) {
    entry.rule(step);
  } else if (entry.op->gradient) {
    entry.op->gradient(step);
  } else {
    Fail(Prefixed(
        entry.source.ToString(),
        Unimplemented(
            "the op ", entry.op->name,
            " has no gradient. Put stop_gradient around its result, or "
            "give it one with custom_gradient.")));
  }
}

// A source that a branch, a loop or a call made may have been used in there.
void Backprop::CountInnerUses(const Entry& entry, Step& step) {
  for (int i = 0; i < step.num_outputs(); ++i) {
    const Value& output = entry.outputs[i];
    if (!IsSource(output) || output.dtype() == DType::kResource) continue;
    Mask counted = entry.made_from(i);
    for (int k = 0; k < step.num_outputs(); ++k) {
      counted[k] = counted[k] && step.has_grad(k);
    }
    if (!Any(counted)) continue;
    const Value gradient = entry.inner_gradient(step, i);
    if (gradient.is_null()) continue;
    totals_.erase(output.identity());
    Add(output, gradient);
  }
}

Value Backprop::DenseSum(const Value& value) const {
  const auto found = totals_.find(value.identity());
  Value total = found == totals_.end() ? Value() : found->second.Get();
  const auto slices = sparse_.find(value.identity());
  if (slices == sparse_.end() || slices->second.empty()) return total;
  return tfn::AddSlices(Widen(total.is_null() ? Zeros(value) : total),
                        JoinSlices(slices->second));
}

Value Backprop::Total(const Value& value) const {
  return Rounded(DenseSum(value), value);
}

Value Backprop::RunningTotal(const Value& value) const {
  const Value total = DenseSum(value);
  return total.is_null() ? total : Widen(total);
}

IndexedSlices Backprop::Slices(const Value& value) const {
  const auto found = sparse_.find(value.identity());
  if (found == sparse_.end() || found->second.empty() ||
      totals_.contains(value.identity()) ||
      std::ranges::count(options_.sparse, value.identity(), &Value::identity) ==
          0) {
    return {};
  }
  // In the order of the gathers.
  return JoinSlices(std::vector(found->second.rbegin(), found->second.rend()));
}

Value Backprop::Take(const Value& value) {
  const auto node = totals_.extract(value.identity());
  return node.empty() ? Value() : node.mapped().Get();
}

void Backprop::MayNeedZeros(const Entry& entry, const Value& value) const {
  if (!options_.may_read || !Wants(value)) return;
  if (value.dtype() != DType::kVariant) return options_.may_read_shape(value);
  const Value length = entry.LengthOf(value);
  if (!length.is_null())
    options_.may_read(IsInexact(value.spec().inner) ? length : value);
}

void Backprop::ReportPossibleReads(const Entry& entry) const {
  if (!options_.may_read) return;
  std::ranges::for_each(entry.kept, options_.may_read);
  if (entry.rule) {
    for (const Value& input : entry.inputs) MayNeedZeros(entry, input);
  }
  if (entry.outputs.size() > 1) {
    for (const Value& output : entry.outputs) MayNeedZeros(entry, output);
  }
}

Value Backprop::Shape(const Value& value) const {
  return options_.shape_of && !value.shape().is_known()
             ? options_.shape_of(value)
             : ShapeOf(value);
}

Value Backprop::Zeros(const Value& value, const Value& length) const {
  const TensorSpec spec = value.spec();
  if (spec.dtype != DType::kVariant)
    return tfn::Zeros(Shape(value), GradientSpec(spec).dtype);
  // Zeros that take the shape of the first write serve any list but a ragged
  // one.
  if (options_.is_at_hand && !options_.is_at_hand(value) && !length.is_null() &&
      IsInexact(spec.inner)) {
    return ListNew(spec.inner, length, ShapeConstant({}));
  }
  return ZerosLike(value);
}

Step::Step(Backprop& pass, const Entry& entry) : pass_(pass), entry_(entry) {
  if (entry.opaque) {
    all_inputs_ = entry.inputs;
    for (const Value& tensor : entry.closure) {
      if (!pass.Wants(tensor)) continue;
      closure_.push_back(tensor);
      all_inputs_.push_back(StandInFor(tensor));
    }
    all_inputs_.insert(all_inputs_.end(), pass.options_.hidden.begin(),
                       pass.options_.hidden.end());
  }
  for (const Value& output : entry.outputs) {
    // An eager handle that an op passes on is its own input.
    const bool is_new =
        !output.is_eager() || output.dtype() != DType::kResource;
    if (!is_new) {
      grads_.emplace_back();
    } else {
      grads_.push_back(pass.IsSource(output)
                           ? pass.Total(output)
                           : Rounded(pass.Take(output), output));
    }
    has_grad_.push_back(!grads_.back().is_null());
  }
}

bool Step::has_any_grad() const { return Any(has_grad_); }

const Value& Step::Receiver(int i) const {
  const int64_t place = i - std::ssize(entry_.inputs);
  return place >= 0 && place < std::ssize(closure_) ? closure_[place]
                                                    : input(i);
}

void Step::MarkFlat(int i) {
  if (needs(i)) pass_.flat_.insert(Receiver(i).identity());
}

Value Step::Take(int i) {
  return needs(i) ? Widen(pass_.Take(Receiver(i))) : Value();
}

bool Step::takes_slices(int i) const {
  return !pass_.options_.sparse.empty() && pass_.IsSparse(input(i)) &&
         !pass_.totals_.contains(input(i).identity());
}

void Step::AddSlices(int i, IndexedSlices part) {
  Check(i, part.values);
  pass_.AddSlices(input(i), std::move(part));
}

Value Step::ZerosFor(int i) const {
  return pass_.Zeros(input(i), entry_.LengthOf(input(i)));
}

Value Step::InputShape(int i) {
  return input(i).dtype() == DType::kVariant ? entry_.LengthOf(input(i))
                                             : pass_.Shape(input(i));
}

Value Step::grad(int i) {
  if (grads_[i].is_null())
    grads_[i] = pass_.Zeros(output(i), entry_.LengthOf(output(i)));
  return grads_[i];
}

void Step::Add(int i, absl::FunctionRef<Value()> part) {
  if (!needs(i)) return;
  const Value value = part();
  if (!value.is_null()) return Add(i, value);
  // A pass that becomes a graph can return only tensors, so the zeros must be
  // real.
  if (pass_.options_.shape_of) return Add(i, ZerosFor(i));
  MarkFlat(i);
}

void Step::Add(int i, const Value& part) {
  Check(i, part);
  pass_.Add(Receiver(i), part);
}

void Step::Check(int i, const Value& part) {
  if (IsCheckingNumerics() && needs(i))
    Fail(CheckGradientOf(entry_.rule ? "a function" : op().name, part));
}

void Step::Update(int i, absl::FunctionRef<Value(const Value&)> update) {
  if (!needs(i)) return;
  pass_.MayNeedZeros(entry_, input(i));
  const Value total = Take(i);
  if (total.is_null()) return Add(i, update(ZerosFor(i)));
  // What is added must be as wide as the total.
  Values narrow = grads_;
  if (IsInexact(total.dtype())) {
    for (int k = 0; k < num_outputs(); ++k) grads_[k] = Widen(grad(k));
  }
  Add(i, update(total));
  grads_ = std::move(narrow);
}

}  // namespace tfn

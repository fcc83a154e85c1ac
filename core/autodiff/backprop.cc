#include "core/autodiff/backprop.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "core/ops/array.h"
#include "core/ops/effects.h"
#include "core/ops/list.h"
#include "core/trace/trace.h"

namespace tfn {

TensorSpec GradientSpec(const TensorSpec& spec) {
  return spec.dtype == DType::kResource ? TensorSpec{spec.inner, spec.shape}
                                        : spec;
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
    const bool depends =
        (entry->opaque && !options_.hidden.empty()) ||
        std::ranges::any_of(entry->inputs,
                            [&](const Value& v) { return Wants(v); });
    if (!depends) continue;
    entries_.push_back(entry);
    for (const Value& output : entry->outputs) {
      if (IsDifferentiable(output.spec())) wanted_.insert(output.identity());
    }
  }
}

void Backprop::Add(const Value& value, const Value& gradient) {
  if (!gradient.ok()) return Fail(gradient.status());
  if (gradient.is_null() || !Wants(value)) return;
  if (gradient.is_symbolic()) Refine(gradient, value.spec());
  reached_.insert(value.identity());
  Value& total = totals_[value.identity()];
  total = total.is_null() ? gradient : Sum(total, gradient);
  if (!total.ok()) Fail(Take(value).status());
}

absl::Status Backprop::Run() {
  for (const std::shared_ptr<const Entry>& entry :
       std::views::reverse(entries_)) {
    if (!options_.keep_going) TFN_RETURN_IF_ERROR(status_);
    Step step(*this, *entry);
    if (!step.has_any_grad()) continue;
    TellAlternatives(*entry);
    const OriginScope origin(entry->source);
    std::optional<DeviceScope> device;
    if (entry->device != nullptr) device.emplace(entry->device);
    if (entry->rule) {
      entry->rule(step);
    } else if (entry->op->gradient) {
      entry->op->gradient(step);
    } else {
      Fail(Prefixed(
          entry->source.ToString(),
          Unimplemented(
              "the op ", entry->op->name,
              " has no gradient. Put stop_gradient around its result, or "
              "give it one with custom_gradient.")));
    }
  }
  return status_;
}

Value Backprop::Total(const Value& value) const {
  const auto found = totals_.find(value.identity());
  return found == totals_.end() ? Value() : found->second;
}

Value Backprop::Take(const Value& value) {
  auto node = totals_.extract(value.identity());
  return node.empty() ? Value() : std::move(node.mapped());
}

void Backprop::MayNeedZeros(const Entry& entry, const Value& value) const {
  if (!options_.may_read || !Wants(value)) return;
  if (value.dtype() != DType::kVariant) return options_.may_read_shape(value);
  const Value length = entry.LengthOf(value);
  if (!length.is_null())
    options_.may_read(IsFloat(value.spec().inner) ? length : value);
}

void Backprop::TellAlternatives(const Entry& entry) const {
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
      IsFloat(spec.inner)) {
    return ListNew(spec.inner, length, ShapeConstant({}));
  }
  return ZerosLike(value);
}

Step::Step(Backprop& pass, const Entry& entry) : pass_(pass), entry_(entry) {
  if (entry.opaque) {
    all_inputs_ = entry.inputs;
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
      grads_.push_back(pass.sources_.contains(output.identity())
                           ? pass.Total(output)
                           : pass.Take(output));
    }
    has_grad_.push_back(!grads_.back().is_null());
  }
}

bool Step::has_any_grad() const {
  return std::find(has_grad_.begin(), has_grad_.end(), true) != has_grad_.end();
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
  if (needs(i)) pass_.Add(input(i), part());
}

void Step::Add(int i, const Value& part) { pass_.Add(input(i), part); }

void Step::Update(int i, absl::FunctionRef<Value(const Value&)> update) {
  if (!needs(i)) return;
  pass_.MayNeedZeros(entry_, input(i));
  const Value total = Take(i);
  Add(i, update(total.is_null() ? ZerosFor(i) : total));
}

}  // namespace tfn

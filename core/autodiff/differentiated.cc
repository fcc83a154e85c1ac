#include "core/autodiff/differentiated.h"

#include <algorithm>
#include <utility>

#include "core/ops/array/array.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/list/list.h"
#include "core/threads/stack.h"
#include "core/threads/trace_lock.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

std::string KeyOf(const Mask& mask) {
  std::string key;
  for (const bool bit : mask) key += bit ? '1' : '0';
  return key + ';';
}

struct Cache : Graph::Attachment {
  static constexpr Graph::Slot kSlot = Graph::kGradientSlot;
  explicit Cache(const Graph&) {}

  std::map<std::string, std::shared_ptr<Differentiated>> by_tracked;
};

absl::Status NotSaved(const Value& value) {
  return Unimplemented("this gradient needs the result of ",
                       value.node().origin.ToString(),
                       ", which the forward pass did not save");
}

Value ShapeInGhost(const Value& ghost) {
  return GetItem(Shape(ghost), {Subscript{.start = int64_t{1}}});
}

// Whether a graph uses an input only to make zeros like it.
bool OnlyShapesZeros(const Graph& graph, size_t index) {
  const Edge input = graph.inputs()[index];
  for (const Node& node : graph.nodes()) {
    const OpKind kind = node.op->kind;
    const size_t first = kind == OpKind::kIf || kind == OpKind::kCase ? 1 : 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != input || node.op->name == "ZerosLike") continue;
      const auto passes = [&](const GraphPtr& nested) {
        return OnlyShapesZeros(*nested, i - first);
      };
      if ((first == 0 && kind != OpKind::kCall) || i < first ||
          !std::ranges::all_of(node.graphs(), passes))
        return false;
    }
  }
  return std::ranges::count(graph.outputs(), input) == 0;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Differentiated>> Differentiated::Of(
    const Graph& graph, const Mask& tracked) {
  auto& cache = graph.attachment<Cache>();
  TFN_RETURN_IF_ERROR(CheckStack());
  TraceLock trace_lock;  // A custom gradient is the user's code.
  TFN_RETURN_IF_ERROR(trace_lock.Take(&cache));
  std::shared_ptr<Differentiated>& found = cache.by_tracked[KeyOf(tracked)];
  if (found != nullptr) return found;
  const Trace::Scope no_parent(nullptr);
  auto fresh = std::make_shared<Differentiated>(graph.name() + "_forward");
  TFN_RETURN_IF_ERROR(
      fresh->Build(graph, tracked, graph.Contains(OpKind::kHostCode)));
  return found = std::move(fresh);
}

absl::Status Differentiated::Build(const Graph& graph, const Mask& tracked,
                                   bool calls_host) {
  {
    const Trace::Scope scope(&trace_);
    for (size_t i = 0; i < tracked.size(); ++i) {
      inputs_.push_back(trace_.AddKnownArgument(graph.info(graph.inputs()[i])));
      input_places_[inputs_.back().identity()] = static_cast<int>(i);
      if (!tracked[i]) continue;
      record_.Watch(inputs_.back());
      // Taken later, a length would keep the list from being written in place.
      if (inputs_[i].dtype() == DType::kVariant)
        ghosts_[inputs_[i].identity()] = ListLength(inputs_[i]);
    }
    record_.Start();
    absl::StatusOr<Values> outputs = Replay(graph, inputs_);
    record_.Stop();
    TFN_ASSIGN_OR_RETURN(outputs_, std::move(outputs));
  }
  num_outputs_ = static_cast<int>(outputs_.size());
  read_inputs_.resize(inputs_.size());

  for (const Value& input : inputs_) {  // For ZerosForInput.
    if (record_.Tracks(input) && !input.shape().is_known()) Save(Ghost(input));
  }
  // A pass from all outputs shows what any pass may read.
  Request request = {.wanted = tracked};
  if (calls_host) {
    request.hidden = {
        {DType::kResource, PartialShape::Scalar(), DType::kFloat32}};
    request.wanted.push_back(true);
  }
  request.continued.resize(request.wanted.size());
  for (bool is_closed = false; !is_closed;) {
    request.seeded = Varying();
    const auto count = std::ssize(outputs_);
    TFN_RETURN_IF_ERROR(TraceBackward(request, true).status());
    // A saved value that the pass did not go through may start another.
    is_closed = std::all_of(
        outputs_.begin() + count, outputs_.end(), [&](const Value& saved) {
          return !record_.Tracks(saved) || reached_.contains(saved.identity());
        });
  }
  is_built_ = true;
  return trace_.Finish(outputs_).status();
}

Mask Differentiated::Varying() const {
  Mask varying;
  for (const Value& output : outputs_)
    varying.push_back(record_.Tracks(output));
  return varying;
}

Mask Differentiated::MadeFrom(int output) const {
  Mask made(outputs_.size());
  if (!record_.Tracks(outputs_[output])) return made;
  const Backprop pass(record_, {.sources = {outputs_[output]}});
  for (int i = 0; i < std::ssize(outputs_); ++i)
    made[i] = i != output && pass.Wants(outputs_[i]);
  return made;
}

void Differentiated::Save(const Value& value) {
  if (const auto input = input_places_.find(value.identity());
      input != input_places_.end()) {
    read_inputs_[input->second] = true;
  } else if (!value.static_value() || record_.Tracks(value)) {
    if (saved_places_.emplace(value.identity(), outputs_.size()).second)
      outputs_.push_back(value);
  }
}

// An empty tensor whose shape is 0 and then that of `value`. It costs nothing
// to save, and unlike a vector of sizes it keeps the shape static in each
// program. For an input that is a list, its length.
Value Differentiated::Ghost(const Value& value) {
  Value& ghost = ghosts_[value.identity()];
  if (!ghost.is_null()) return ghost;
  if (is_built_) return NotSaved(value);
  const Trace::Scope scope(&trace_);
  return ghost = Zeros(Concat({IntsConstant({0}), ShapeOf(value)}, 0),
                       DType::kInt32);
}

Value Differentiated::ZerosForInput(int i, const Kept& kept) const {
  const TensorSpec spec = GradientSpec(inputs_[i].spec());
  if (spec.shape.is_known()) return Zeros(spec.shape.dims(), spec.dtype);
  const Value extent = kept.output(
      saved_places_.at(ghosts_.at(inputs_[i].identity()).identity()));
  if (spec.dtype != DType::kVariant)
    return Zeros(ShapeInGhost(extent), spec.dtype);
  return ListNew(spec.inner == DType::kInvalid ? DType::kVariant : spec.inner,
                 extent, ShapeConstant({}));
}

absl::StatusOr<const Differentiated::Backward*> Differentiated::BackwardFor(
    Request request, bool keep_going) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!record_.Tracks(outputs_[i])) request.seeded[i] = false;
  }
  std::string key = absl::StrCat(KeyOf(request.seeded), KeyOf(request.wanted),
                                 KeyOf(request.continued), keep_going, ";",
                                 request.output, ";", KeyOf(request.sparse));
  for (const TensorSpec& spec : request.hidden) key += spec.ToString();
  TFN_RETURN_IF_ERROR(CheckStack());
  TraceLock trace_lock;
  TFN_RETURN_IF_ERROR(trace_lock.Take(this));
  auto found = backwards_.find(key);
  if (found == backwards_.end()) {
    TFN_ASSIGN_OR_RETURN(Backward backward, TraceBackward(request, keep_going));
    found = backwards_.emplace(std::move(key), std::move(backward)).first;
  }
  return &found->second;
}

absl::StatusOr<Differentiated::Backward> Differentiated::TraceBackward(
    const Request& request, bool keep_going) {
  const Trace::Scope forward_scope(&trace_);
  Trace trace(trace_.graph()->name() + "_gradient");
  const Trace::Scope scope(&trace);

  Backprop::Options options = {.keep_going = keep_going};
  options.shape_of = [&](const Value& value) {
    if (value.graph() != trace_.graph()) return ShapeOf(value);
    return ShapeInGhost(Ghost(value));
  };
  options.is_at_hand = [&](const Value& value) {
    return !is_built_ || input_places_.contains(value.identity()) ||
           saved_places_.contains(value.identity());
  };
  if (!is_built_) {
    options.may_read = [&](const Value& value) { Save(value); };
    options.may_read_shape = [&](const Value& value) {
      if (!value.shape().is_known()) Save(Ghost(value));
    };
  }
  Values all = inputs_;
  for (const TensorSpec& spec : request.hidden) {
    options.hidden.push_back(all.emplace_back(trace.AddArgument(spec)));
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (request.wanted[i]) options.sources.push_back(inputs_[i]);
    if (i < request.sparse.size() && request.sparse[i])
      options.sparse.push_back(inputs_[i]);
  }
  if (request.output >= 0) options.sources.push_back(outputs_[request.output]);
  Backprop pass(record_, std::move(options));
  Backward backward;
  backward.owner_ = this;
  Values totals(all.size());
  for (size_t i = 0; i < all.size(); ++i) {
    if (!request.continued[i]) continue;
    totals[i] = trace.AddArgument(RunningSpec(all[i].spec()));
    pass.Add(all[i], totals[i]);
  }
  for (size_t i = 0; i < request.seeded.size(); ++i) {
    if (request.seeded[i])
      pass.Add(
          outputs_[i],
          trace.AddArgument(GradientSpec(output_spec(static_cast<int>(i)))));
  }
  const absl::Status status = pass.Run();
  // What this pass lacks for a passing reason must not be kept.
  if (!keep_going || absl::IsResourceExhausted(status) ||
      absl::IsCancelled(status) || absl::IsDeadlineExceeded(status)) {
    TFN_RETURN_IF_ERROR(status);
  }

  if (request.output >= 0) {
    all.push_back(outputs_[request.output]);
    totals.emplace_back();
  }
  Values results;
  Values sparse;
  for (size_t i = 0; i < all.size(); ++i) {
    if (const IndexedSlices slices = pass.Slices(all[i]); !slices.is_dense()) {
      backward.gives_.push_back(false);
      backward.slices_.push_back(
          {static_cast<int>(i), slices.values.spec(), slices.indices.spec()});
      sparse.insert(sparse.end(), {slices.values, slices.indices});
      continue;
    }
    Value total =
        totals[i].is_null() ? pass.Total(all[i]) : pass.RunningTotal(all[i]);
    if (total.is_null()) total = totals[i];
    backward.gives_.push_back(!total.is_null());
    if (!total.is_null()) results.push_back(std::move(total));
  }
  results.insert(results.end(), sparse.begin(), sparse.end());
  TFN_ASSIGN_OR_RETURN(backward.closure_, trace.Finish(results));
  backward.seeded_ = request.seeded;
  if (is_built_) return backward;
  for (const Value& value : backward.closure_.captures) Save(value);
  for (const Value& value : outputs_) {
    if (pass.Reached(value)) reached_.insert(value.identity());
  }
  return backward;
}

absl::StatusOr<Values> Differentiated::Backward::Apply(ValueSpan seeds,
                                                       ValueSpan totals,
                                                       ValueSpan hidden,
                                                       const Kept& kept) const {
  Values results(gives_.size());
  if (closure_.graph->outputs().empty() &&
      closure_.graph->effect() != Effect::kWrites)
    return results;
  Values arguments(hidden.begin(), hidden.end());
  for (const Value& total : totals) {
    if (!total.is_null()) arguments.push_back(Widen(total));
  }
  for (size_t i = 0; i < seeded_.size(); ++i) {
    if (seeded_[i]) arguments.push_back(seeds[i]);
  }
  const auto find = [&](const Value& value) -> Value {
    const auto input = owner_->input_places_.find(value.identity());
    if (input != owner_->input_places_.end()) return kept.input(input->second);
    const auto saved = owner_->saved_places_.find(value.identity());
    if (saved != owner_->saved_places_.end()) return kept.output(saved->second);
    const Tensor constant = value.static_value();
    return constant ? Constant(constant) : Value();
  };
  // A pass from fewer outputs may make zeros like a list that was not saved.
  // Any list of its length serves for that.
  const auto stand_in = [&](const Value& list) -> Value {
    if (list.dtype() != DType::kVariant || !IsInexact(list.spec().inner) ||
        !OnlyShapesZeros(*closure_.graph, arguments.size()))
      return {};
    for (const auto& entry : owner_->record_.entries()) {
      const Value length = entry->LengthOf(list);
      if (const Value n = length.is_null() ? length : find(length);
          !n.is_null())
        return ListNew(list.spec().inner, n, ShapeConstant({}));
    }
    return {};
  };
  for (const Value& capture : closure_.captures) {
    Value value = find(capture);
    if (value.is_null()) value = stand_in(capture);
    if (value.is_null()) return NotSaved(capture);
    arguments.push_back(std::move(value));
  }
  TFN_ASSIGN_OR_RETURN(Values given, CallClosure({closure_.graph}, arguments));
  auto next = given.begin();
  for (size_t i = 0; i < results.size(); ++i) {
    if (gives_[i]) results[i] = std::move(*next++);
  }
  results.insert(results.end(), next, given.end());
  return results;
}

}  // namespace tfn

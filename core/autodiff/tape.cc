#include "core/autodiff/tape.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "core/autodiff/backprop.h"
#include "core/ops/array/array.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

Value Seed(const Value& target, const Value& given) {
  const TensorSpec spec = GradientSpec(target.spec());
  if (given.is_null()) return Ones(ShapeOf(target), spec.dtype);
  if (given.dtype() != spec.dtype ||
      (given.rank() != 0 && !spec.shape.Intersect(given.shape()))) {
    return ValueError("an output gradient is ", given.spec().ToString(),
                      ", but its target is ", spec.ToString());
  }
  const bool fits = spec.shape.is_known() && given.shape() == spec.shape;
  return fits ? given : BroadcastTo(given, ShapeOf(target));
}

absl::Status CheckSeeds(ValueSpan targets, ValueSpan seeds) {
  if (seeds.empty() || seeds.size() == targets.size()) return StatusOf(seeds);
  return ValueError("there are ", seeds.size(), " output gradients for ",
                    targets.size(), " targets");
}

}  // namespace

class GradientTape::State {
 public:
  explicit State(Options options)
      : options(options),
        record(options.watch_accessed_variables
                   ? Record::Watching::kTrainableVariables
                   : Record::Watching::kNothing) {}

  // Runs `use`, which may make any number of passes, as one use of the tape.
  absl::StatusOr<Values> Use(ValueSpan targets, ValueSpan sources,
                             absl::FunctionRef<absl::StatusOr<Values>()> use) {
    TFN_RETURN_IF_ERROR(StatusOf(targets));
    TFN_RETURN_IF_ERROR(StatusOf(sources));
    if (is_used_up) {
      return FailedPrecondition(
          "a tape that is not persistent gives gradients only once. "
          "Make it with persistent set, or record again.");
    }
    if (options.persistent) return use();
    record.Stop();
    is_used_up = true;
    const absl::Cleanup forget = [&] {
      const Values variables = record.variables();
      record.Clear();
      for (const Value& handle : variables) record.Watch(handle);
    };
    return use();
  }

  // With `indices`, a gradient may be the values of slices. That list gets the
  // indices of each, or null.
  absl::StatusOr<Values> Pass(ValueSpan targets, ValueSpan sources,
                              ValueSpan seeds, bool zeros,
                              Values* indices = nullptr) const {
    Backprop::Options wanted;
    const bool calls_host = has_opaque_entry();
    absl::flat_hash_set<Value::Identity> hidden;
    for (const Value& source : sources) {
      if (record.Tracks(source)) wanted.sources.push_back(source);
      if (indices != nullptr && source.is_variable())
        wanted.sparse.push_back(source);
      if (calls_host && source.dtype() == DType::kResource &&
          IsDifferentiable(source.spec()) &&
          (record.Tracks(source) || record.WouldTrack(source)) &&
          hidden.insert(source.identity()).second) {
        wanted.hidden.push_back(source);
      }
    }
    Backprop pass(record, std::move(wanted));
    for (size_t i = 0; i < targets.size(); ++i) {
      if (!IsInexact(GradientSpec(targets[i].spec()).dtype) ||
          !record.Tracks(targets[i]))
        continue;
      pass.Add(targets[i],
               Seed(targets[i], seeds.empty() ? Value() : seeds[i]));
    }
    TFN_RETURN_IF_ERROR(pass.Run());
    Values gradients;
    for (const Value& source : sources) {
      const IndexedSlices slices = pass.Slices(source);
      if (indices != nullptr) indices->push_back(slices.indices);
      const Value total =
          slices.is_dense() ? pass.Total(source) : slices.values;
      const bool is_zero = total.is_null() && (zeros || pass.IsFlat(source));
      gradients.push_back(is_zero ? pass.Zeros(source) : total);
    }
    TFN_RETURN_IF_ERROR(StatusOf(gradients));
    return gradients;
  }

  bool has_opaque_entry() const {
    return std::ranges::any_of(record.entries(),
                               [](const auto& entry) { return entry->opaque; });
  }

  const Options options;
  Record record;
  // As the user sees it: a tape that is used up is idle.
  bool is_recording = false;
  bool is_used_up = false;
};

GradientTape::GradientTape(Options options)
    : state_(std::make_unique<State>(options)) {}
GradientTape::~GradientTape() = default;

absl::Status GradientTape::Start() {
  if (recording()) return ValueError("the tape is recording already");
  if (state_->is_used_up) Reset();
  state_->is_recording = true;
  state_->record.Start();
  return absl::OkStatus();
}

absl::Status GradientTape::Stop() {
  if (!recording()) return ValueError("the tape is not recording");
  state_->is_recording = false;
  state_->record.Stop();
  return absl::OkStatus();
}

bool GradientTape::recording() const { return state_->is_recording; }

void GradientTape::Reset() {
  state_->record.Clear();
  state_->is_used_up = false;
  if (recording()) state_->record.Start();
}

absl::Status GradientTape::Watch(const Value& value) {
  TFN_RETURN_IF_ERROR(value.status());
  state_->record.Watch(value);
  return absl::OkStatus();
}

Record& GradientTape::record() { return state_->record; }

Values GradientTape::watched_variables() const {
  Values variables = state_->record.variables();
  std::ranges::stable_sort(variables, {}, [](const Value& handle) {
    return handle.is_eager() ? handle.tensor().object<Variable>().id() : 0;
  });
  return variables;
}

absl::StatusOr<Values> GradientTape::Gradient(ValueSpan targets,
                                              ValueSpan sources,
                                              ValueSpan seeds, bool zeros) {
  TFN_RETURN_IF_ERROR(CheckSeeds(targets, seeds));
  return state_->Use(targets, sources, [&] {
    return state_->Pass(targets, sources, seeds, zeros);
  });
}

absl::StatusOr<std::vector<IndexedSlices>> GradientTape::SparseGradient(
    ValueSpan targets, ValueSpan sources, ValueSpan seeds, bool zeros) {
  TFN_RETURN_IF_ERROR(CheckSeeds(targets, seeds));
  Values indices;
  TFN_ASSIGN_OR_RETURN(const Values values, state_->Use(targets, sources, [&] {
    return state_->Pass(targets, sources, seeds, zeros, &indices);
  }));
  std::vector<IndexedSlices> gradients;
  gradients.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    gradients.push_back({values[i], indices[i],
                         indices[i].is_null() ? Value() : ShapeOf(sources[i])});
  }
  return gradients;
}

absl::StatusOr<Values> GradientTape::Jacobian(const Value& target,
                                              ValueSpan sources, bool zeros,
                                              int64_t at_once) {
  const auto pullback = [&](const Value& seed) {
    return state_->Pass({target}, sources, {seed}, zeros);
  };
  return state_->Use({target}, sources, [&]() -> absl::StatusOr<Values> {
    if (std::optional<Values> found =
            ForwardJacobianOf(target, sources, state_->record, at_once)) {
      TFN_RETURN_IF_ERROR(StatusOf(*found));
      return *std::move(found);
    }
    return JacobianOf(target, sources, pullback, at_once);
  });
}

Value GradientTape::BatchJacobian(const Value& target, const Value& source,
                                  bool zeros, int64_t at_once) {
  TFN_RETURN_IF_ERROR(CheckBatchJacobian(target, source));
  const auto pullback = [&](const Value& seed) {
    return state_->Pass({target}, {source}, {seed}, zeros);
  };
  TFN_ASSIGN_OR_RETURN(
      const Values results, state_->Use({target}, {source}, [&] {
        return Values{BatchJacobianOf(target, source, pullback, at_once)};
      }));
  return results[0];
}

}  // namespace tfn

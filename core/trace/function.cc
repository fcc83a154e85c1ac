#include "core/trace/function.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/runtime/inspect/profiler.h"
#include "core/threads/mutex.h"
#include "core/threads/trace_lock.h"

namespace tfn {
namespace {

using Specs = std::vector<TensorSpec>;
using Traces = std::vector<ConcreteFunctionPtr>;

// A Python value that never settles would otherwise overflow the stack.
constexpr int kMostNestedTraces = 200;

bool Covers(const Specs& general, const Specs& specific) {
  return std::ranges::equal(
      general, specific,
      [](const auto& a, const auto& b) { return a.Covers(b); });
}

bool Serves(const ConcreteFunction& trace, ValueRefs arguments) {
  return std::ranges::equal(trace.argument_specs(), arguments,
                            [](const TensorSpec& spec, const Value* value) {
                              return value->is_eager()
                                         ? spec.Covers(value->tensor())
                                         : spec.Covers(value->spec());
                            });
}

bool IsStatic(const Specs& specs) {
  return std::ranges::all_of(specs, [](const TensorSpec& spec) {
    return spec.is_handle() || spec.shape.is_known();
  });
}

// The key of `specs`, without what `pattern` leaves open. Each shape of
// `pattern` has no rank, or that of its spec.
void AppendKey(const Specs& specs, const Specs& pattern, std::string& key) {
  for (size_t i = 0; i < specs.size(); ++i) {
    const PartialShape& open = pattern[i].shape;
    const DType inner =
        pattern[i].inner == DType::kInvalid ? DType::kInvalid : specs[i].inner;
    key += {static_cast<char>(specs[i].dtype), static_cast<char>(inner),
            static_cast<char>(open.rank())};
    if (pattern[i].object != nullptr && specs[i].object != nullptr)
      key += specs[i].object->name;
    for (int64_t axis = 0; axis < open.rank(); ++axis) {
      const int64_t size =
          open.dim(axis) == kUnknown ? kUnknown : specs[i].shape.dim(axis);
      key.append(reinterpret_cast<const char*>(&size), sizeof(size));
    }
  }
}

std::string KeyOf(const Specs& specs) {
  std::string key;
  AppendKey(specs, specs, key);
  return key;
}

// Whether two specs have the same rank, and leave the same things open.
bool HaveOnePattern(const TensorSpec& a, const TensorSpec& b) {
  const auto is_open = [](int64_t size) { return size == kUnknown; };
  return a.shape.rank() == b.shape.rank() &&
         (a.object == nullptr) == (b.object == nullptr) &&
         (a.inner == DType::kInvalid) == (b.inner == DType::kInvalid) &&
         std::ranges::equal(a.shape.dims(), b.shape.dims(), {}, is_open,
                            is_open);
}

bool HasRankOf(const TensorSpec& spec, const TensorSpec& pattern) {
  return !pattern.shape.has_rank() || pattern.shape.rank() == spec.shape.rank();
}

// The traces of one structure.
struct Family {
  absl::flat_hash_map<std::string, ConcreteFunctionPtr> by_specs;
  // The specs of one trace for each way in which traces leave things open. A
  // lookup tries each of these, however many traces there are.
  std::vector<Specs> patterns;

  // Returns false if it has a trace with the same specs.
  bool Add(const ConcreteFunctionPtr& trace) {
    const Specs& specs = trace->argument_specs();
    const auto is_alike = [&](const Specs& pattern) {
      return std::ranges::equal(pattern, specs, HaveOnePattern);
    };
    if ((!IsStatic(specs) ||
         std::ranges::any_of(specs, &TensorSpec::is_handle)) &&
        std::ranges::none_of(patterns, is_alike)) {
      patterns.push_back(specs);
    }
    return by_specs.emplace(KeyOf(specs), trace).second;
  }

  // `key` is scratch space.
  ConcreteFunctionPtr Find(const Specs& specs, bool exact,
                           std::string& key) const {
    const auto find = [&](const Specs& pattern) -> ConcreteFunctionPtr {
      key.clear();
      AppendKey(specs, pattern, key);
      const auto found = by_specs.find(key);
      return found != by_specs.end() ? found->second : nullptr;
    };
    ConcreteFunctionPtr best = find(specs);
    if (best != nullptr || exact) return best;
    for (const Specs& pattern : patterns) {
      if (!std::ranges::equal(specs, pattern, HasRankOf)) continue;
      ConcreteFunctionPtr trace = find(pattern);
      if (trace != nullptr &&
          (best == nullptr ||
           Covers(best->argument_specs(), trace->argument_specs()))) {
        best = std::move(trace);
      }
    }
    return best;
  }
};

// One of the traces that this thread is making, each inside the last.
class OpenTrace {
 public:
  OpenTrace(const void* function, std::string key)
      : function_(function),
        key_(std::move(key)),
        outer_(std::exchange(innermost_, this)) {}
  OpenTrace(const OpenTrace&) = delete;
  OpenTrace& operator=(const OpenTrace&) = delete;
  ~OpenTrace() { innermost_ = outer_; }

  bool IsEndless() const {
    int depth = 0;
    for (const OpenTrace* each = outer_; each != nullptr; each = each->outer_) {
      if (each->function_ != function_) continue;
      if (each->key_ == key_ || ++depth == kMostNestedTraces) return true;
    }
    return false;
  }

 private:
  static constinit inline thread_local const OpenTrace* innermost_ = nullptr;

  const void* const function_;
  const std::string key_;
  const OpenTrace* const outer_;
};

absl::Status CheckCompiles(const Graph& graph) {
  const std::vector<HostCall> calls = FindHostCalls(graph);
  if (calls.empty()) return absl::OkStatus();
  const HostFunction& function = *calls[0].function;
  const std::string place = function.source.ToString();
  return InvalidArgument("cannot compile `", graph.name(),
                         "` as a whole, as jit_compile asks: its py_function "
                         "node calls the host function `",
                         function.name, "` (", place, place.empty() ? "" : ", ",
                         "in ", calls[0].path,
                         "). Express it with tensor ops, or drop jit_compile.");
}

}  // namespace

class Function::State {
 public:
  explicit State(Options options) : options(std::move(options)) {}

  // With `mutex` held.
  ConcreteFunctionPtr Lookup(std::string_view structure, const Specs& specs,
                             bool exact) const {
    const auto family = families.find(structure);
    if (family == families.end()) return nullptr;
    return family->second.Find(specs, exact, spare_key);
  }

  // With `mutex` held. The specs to trace with, for a call that has `specs`.
  Specs Relaxed(std::string_view structure, Specs specs) const {
    const auto family = families.find(structure);
    if (!options.reduce_retracing || family == families.end()) return specs;
    for (const auto& [key, trace] : family->second.by_specs) {
      const Specs& seen = trace->argument_specs();
      if (!std::ranges::equal(seen, specs, {}, &TensorSpec::dtype,
                              &TensorSpec::dtype)) {
        continue;
      }
      for (size_t i = 0; i < specs.size(); ++i) {
        specs[i].shape = specs[i].shape.Union(seen[i].shape);
      }
    }
    return specs;
  }

  // The signature, if the call may fit it.
  absl::StatusOr<Specs> Signature(
      absl::Span<const Parameter> parameters) const {
    const Specs& signature = *options.input_signature;
    if (parameters.size() != signature.size()) {
      return TypeError("the input signature of `", options.name, "` has ",
                       signature.size(), " tensors, but the call has ",
                       parameters.size());
    }
    for (size_t i = 0; i < signature.size(); ++i) {
      const TensorSpec& given = parameters[i].spec;
      if (given.dtype != signature[i].dtype ||
          !given.shape.Intersect(signature[i].shape)) {
        return TypeError("argument `", parameters[i].name, "` of `",
                         options.name, "` is ", given.ToString(),
                         ", but its input signature has ",
                         signature[i].ToString());
      }
    }
    return signature;
  }

  // Needs the TraceLock. The body may replace `structure`.
  absl::StatusOr<ConcreteFunctionPtr> TraceOnce(
      const Specs& specs, absl::Span<const Parameter> parameters, Body body,
      Trace::VariablePolicy& policy, std::string& structure) {
    const ProfileSpan span([&] {
      return Activity{.work = Work::kTrace,
                      .name = options.name,
                      .source = OriginScope::CurrentSource()};
    });
    Trace trace(options.name);
    trace.set_variable_policy(&policy);
    trace.graph()->set_implements(options.implements);
    Values arguments;
    for (size_t i = 0; i < specs.size(); ++i) {
      arguments.push_back(
          trace.AddArgument(specs[i], parameters[i].name, parameters[i].value));
    }
    ++tracing_count;
    const Trace::Scope scope(&trace);
    TFN_ASSIGN_OR_RETURN(Traced traced, body(arguments));
    TFN_ASSIGN_OR_RETURN(Closure closure, trace.Finish(traced.results));
    if (traced.structure) structure = *std::move(traced.structure);
    if (options.jit_compile) TFN_RETURN_IF_ERROR(CheckCompiles(*closure.graph));
    return std::make_shared<const ConcreteFunction>(std::move(closure),
                                                    std::move(traced.annex));
  }

  // Needs the TraceLock.
  absl::StatusOr<ConcreteFunctionPtr> MakeTrace(
      const Specs& specs, absl::Span<const Parameter> parameters, Body body,
      std::string& structure) {
    const std::string refusal =
        absl::StrCat("`", options.name,
                     "` may create a Variable only on its first call, and only "
                     "once. Create it outside "
                     "the function, or only if it does not exist yet.");
    const bool may_create = options.may_create_variables && !has_traced;
    Trace::VariablePolicy policy = {may_create ? "" : refusal};
    TFN_ASSIGN_OR_RETURN(ConcreteFunctionPtr trace,
                         TraceOnce(specs, parameters, body, policy, structure));
    if (policy.created > 0) {
      policy.refusal = refusal;
      TFN_ASSIGN_OR_RETURN(
          trace, TraceOnce(specs, parameters, body, policy, structure));
    }
    has_traced = true;
    return trace;
  }

  const Options options;
  std::atomic<int64_t> tracing_count = 0;

  bool has_traced = false;  // Guarded by the TraceLock.

  // Never held while a trace is made or destroyed, since both run frontend
  // code.
  mutable Mutex mutex;
  absl::flat_hash_map<std::string, Family> families;
  // For each trace in `families`, the tracing_count after it was made.
  absl::flat_hash_map<const ConcreteFunction*, int64_t> births;
  // The last trace that was found, if no other can be more specific.
  mutable std::string last_structure;
  mutable ConcreteFunctionPtr last;
  // Kept for their memory, so that a lookup allocates nothing.
  mutable Specs spare_specs;
  mutable std::string spare_key;
};

Function::Function(Options options)
    : state_(std::make_unique<State>(std::move(options))) {}
Function::~Function() = default;

const Function::Options& Function::options() const { return state_->options; }

ConcreteFunctionPtr Function::Find(std::string_view structure,
                                   ValueRefs arguments) const {
  const State& s = *state_;
  const std::scoped_lock lock(s.mutex);
  if (s.last != nullptr && s.last_structure == structure &&
      Serves(*s.last, arguments)) [[likely]] {
    return s.last;
  }
  Specs& specs = s.spare_specs;
  specs.clear();
  for (const Value* argument : arguments) specs.push_back(argument->spec());
  ConcreteFunctionPtr trace = s.Lookup(structure, specs, false);
  if (trace != nullptr && (IsStatic(trace->argument_specs()) ||
                           s.families.at(structure).by_specs.size() == 1)) {
    s.last_structure = structure;
    s.last = trace;
  }
  return trace;
}

absl::StatusOr<ConcreteFunctionPtr> Function::FindOrTrace(
    std::string_view structure, absl::Span<const Parameter> parameters,
    Body body, bool exact) {
  State& s = *state_;
  Specs specs;
  for (const Parameter& parameter : parameters) specs.push_back(parameter.spec);
  if (s.options.input_signature) {
    TFN_ASSIGN_OR_RETURN(specs, s.Signature(parameters));
  }

  TraceLock tracing;
  TFN_RETURN_IF_ERROR(tracing.Take(&s));
  {
    const std::scoped_lock lock(s.mutex);
    if (auto found =
            s.Lookup(structure, specs, exact && !s.options.reduce_retracing)) {
      return found;
    }
    specs = s.Relaxed(structure, std::move(specs));
  }

  const OpenTrace open(&s, absl::StrCat(structure, KeyOf(specs)));
  if (open.IsEndless()) {
    return ValueError(
        "`", s.options.name,
        "` calls itself without end while it is traced. A recursion must "
        "stop on a value that is no tensor; else write it as a loop.");
  }
  std::string served(structure);
  TFN_ASSIGN_OR_RETURN(ConcreteFunctionPtr trace,
                       s.MakeTrace(specs, parameters, body, served));

  if (std::ranges::all_of(trace->closure().captures, &Value::is_eager)) {
    const std::scoped_lock lock(s.mutex);
    if (s.families[served].Add(trace)) s.births[trace.get()] = s.tracing_count;
    s.last = nullptr;
  }
  return trace;
}

Traces Function::traces() const {
  const std::scoped_lock lock(state_->mutex);
  Traces all;
  for (const auto& [structure, family] : state_->families) {
    for (const auto& [key, trace] : family.by_specs) all.push_back(trace);
  }
  std::ranges::sort(all, {}, [&](const ConcreteFunctionPtr& trace) {
    return state_->births.at(trace.get());
  });
  return all;
}

bool Function::Keeps(const ConcreteFunction& trace) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->births.contains(&trace);
}

int64_t Function::tracing_count() const { return state_->tracing_count; }

void Function::Forget(std::string_view structure) {
  Family dropped;
  const std::scoped_lock lock(state_->mutex);
  const auto family = state_->families.find(structure);
  if (family == state_->families.end()) return;
  dropped = std::move(family->second);
  state_->families.erase(family);
  for (const auto& [key, trace] : dropped.by_specs)
    state_->births.erase(trace.get());
  state_->last = nullptr;
}

void Function::Clear() {
  absl::flat_hash_map<std::string, Family> dropped;
  const std::scoped_lock lock(state_->mutex);
  dropped = std::exchange(state_->families, {});
  state_->births.clear();
  state_->last = nullptr;
}

}  // namespace tfn

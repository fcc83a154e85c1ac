#include "tracefn/function.h"

#include <atomic>
#include <cstdio>
#include <mutex>
#include <string>

#include "core/runtime/inspect/drawing.h"
#include "core/tensor/environment.h"
#include "core/threads/mutex.h"
#include "core/trace/check_mode.h"
#include "core/trace/function.h"
#include "core/trace/retracing.h"
#include "frontends/cpp/bridge.h"

namespace tracefn {
namespace {

using internal::Bridge;
using internal::FromCore;
using internal::Take;
using internal::Throw;

constinit std::atomic<bool> runs_eagerly = false;
std::atomic<bool> checks = tfn::IsSwitchedOn("TRACEFN_CHECK");

TensorSpec SpecOf(const tfn::TensorSpec& spec, std::string name = "") {
  return {FromCore(spec.shape), FromCore(spec.dtype), std::move(name)};
}

tfn::ValueRefs ArgumentsOf(const internal::Flat& call) {
  if (!call.specs().empty()) [[unlikely]] {
    Throw(tfn::TypeError("only get_concrete_function takes a TensorSpec"));
  }
  return {call.values().data(), call.values().size()};
}

tfn::ArgumentFacts FactsOf(const std::vector<internal::ArgumentNote>& notes) {
  using enum tfn::ArgumentFact::Kind;
  tfn::ArgumentFacts facts;
  for (size_t i = 0; i < notes.size(); ++i) {
    const auto& [key, dtypes, shapes, value] = notes[i];
    const std::string name = absl::StrCat(i);
    facts.push_back(
        {value.empty() ? kOpaque : kValue, name, key, value, "plain value"});
    facts.push_back({kDType, name, dtypes, dtypes});
    facts.push_back({kShape, name, shapes, shapes});
  }
  return facts;
}

// Returns the results of `traced`. Throws if `eager` differs from it.
internal::Tensors CheckedCall(const tfn::ConcreteFunction& trace,
                              absl::FunctionRef<internal::Tensors()> eager,
                              absl::FunctionRef<internal::Tensors()> traced) {
  internal::Tensors want;
  internal::Tensors got;
  const auto run = [](auto& call, internal::Tensors& results) {
    return [&call, &results] {
      return internal::Guarded<absl::Status>([&] {
        results = call();
        return absl::OkStatus();
      });
    };
  };
  const auto compare = [&]() -> absl::StatusOr<std::string> {
    if (want.size() != got.size()) {
      return tfn::DescribeDifference("the number of results",
                                     absl::StrCat(want.size()),
                                     absl::StrCat(got.size()));
    }
    for (size_t i = 0; i < got.size(); ++i) {
      TFN_ASSIGN_OR_RETURN(
          std::string difference,
          tfn::DescribeDifference(absl::StrCat("result ", i),
                                  Bridge::ValueOf(want[i]).tensor(),
                                  Bridge::ValueOf(got[i]).tensor()));
      if (!difference.empty()) return difference;
    }
    return "";
  };
  const std::optional<tfn::CheckFailure> failure = Take(
      tfn::CheckCall(trace, {run(eager, want), run(traced, got), compare}));
  if (failure) Throw(tfn::FailedPrecondition(failure->message));
  return got;
}

}  // namespace

bool executing_eagerly() { return tfn::Trace::Current() == nullptr; }

void run_functions_eagerly(bool eagerly) { runs_eagerly = eagerly; }
void check_functions(bool check) { checks = check; }

struct InitScope::State {
  tfn::Trace::Scope scope{nullptr};
};
InitScope::InitScope() : state_(std::make_unique<State>()) {}
InitScope::~InitScope() = default;

const std::string& GraphFunction::name() const { return trace_->name(); }

std::vector<TensorSpec> GraphFunction::inputs() const {
  std::vector<TensorSpec> specs;
  for (size_t i = 0; i < trace_->num_arguments(); ++i) {
    specs.push_back(
        SpecOf(trace_->argument_specs()[i], trace_->argument_name(i)));
  }
  return specs;
}

std::vector<TensorSpec> GraphFunction::outputs() const {
  std::vector<TensorSpec> specs;
  for (tfn::Edge edge : trace_->graph().outputs()) {
    specs.push_back(SpecOf(trace_->graph().info(edge)));
  }
  return specs;
}

std::vector<Variable> GraphFunction::variables() const {
  std::vector<Variable> variables;
  for (tfn::Tensor& handle : trace_->variables()) {
    variables.push_back(Bridge::VariableOf(std::move(handle)));
  }
  return variables;
}

std::vector<Tensor> GraphFunction::call_flat(
    const std::vector<Tensor>& arguments) const {
  internal::Flat call;
  for (const Tensor& argument : arguments) call.Add(argument);
  std::vector<Tensor> results(trace_->num_results());
  internal::Run(*trace_, call, results);
  return results;
}

std::string GraphFunction::graph() const { return trace_->graph().ToString(); }
std::string GraphFunction::to_dot() const {
  return tfn::Draw(trace_->graph()).dot;
}
std::string GraphFunction::explain() const { return Take(trace_->Explain()); }

namespace internal {

const tfn::ConcreteFunction& Bridge::CoreOf(const GraphFunction& function) {
  return *function.trace_;
}

ArgumentNote NoteOf(const Flat& argument, std::string value) {
  ArgumentNote note = {.key = std::string(argument.key()),
                       .value = std::move(value)};
  for (const tfn::Value* tensor : argument.values()) {
    const std::string_view comma = note.dtypes.empty() ? "" : ", ";
    absl::StrAppend(&note.dtypes, comma, tensor->dtype());
    absl::StrAppend(&note.shapes, comma, tensor->shape());
  }
  return note;
}

std::string NumberText(double number) { return absl::StrCat(number); }

// Counts a function's calls, and prints its retracing warning. Thread-safe.
class CallLog {
 public:
  // Racing threads may lose a count, which is cheaper than a locked addition.
  void CountCall() {
    calls_.store(calls_.load(std::memory_order_relaxed) + 1,
                 std::memory_order_relaxed);
  }

  void NoteTrace(std::string_view function, std::vector<ArgumentNote> now) {
    const std::scoped_lock lock(mutex_);
    const std::string warning = monitor_.NoteTrace(function, calls_, [&] {
      return tfn::RetracingMonitor::Change{FactsOf(last_), FactsOf(now)};
    });
    last_ = std::move(now);
    if (!warning.empty())
      std::fprintf(stderr, "tracefn: %s\n", warning.c_str());
  }

 private:
  std::atomic<int64_t> calls_ = 0;
  tfn::Mutex mutex_;
  tfn::RetracingMonitor monitor_;
  std::vector<ArgumentNote> last_;  // Of the last call that made a trace.
};

TraceCache::TraceCache(const FunctionOptions& options)
    : log_(std::make_shared<CallLog>()), signature_(options.input_signature) {
  tfn::Function::Options core = {.name = options.name,
                                 .reduce_retracing = options.reduce_retracing,
                                 .jit_compile = options.jit_compile,
                                 .implements = options.implements};
  if (signature_) core.input_signature = ToCore(*signature_);
  function_ = std::make_shared<tfn::Function>(std::move(core));
}

TracePtr TraceCache::Find(const Flat& call) const {
  const tfn::ValueRefs arguments = ArgumentsOf(call);
  log_->CountCall();
  if (runs_eagerly.load(std::memory_order_relaxed) ||
      checks.load(std::memory_order_relaxed)) [[unlikely]] {
    return nullptr;
  }
  return function_->Find(call.key(), arguments);
}

TraceCache::Traced TraceCache::CallSlowly(
    const Flat& call, const Body& body,
    std::vector<ArgumentNote> arguments) const {
  const bool is_outermost = executing_eagerly();
  if (is_outermost && (runs_eagerly || tfn::IsInEagerRunOfCheck()))
    return body(call.CopyTensors());
  const int64_t count = tracing_count();
  const TracePtr trace = FindOrTrace(call, body, /*exact=*/false);
  if (is_outermost && tracing_count() != count) {
    log_->NoteTrace(trace->name(), std::move(arguments));
  }
  const auto traced = [&] {
    Tensors results(trace->num_results());
    Run(*trace, call, results);
    return results;
  };
  const auto eager = [&] { return body(call.CopyTensors()).results; };
  return {
      is_outermost && checks ? CheckedCall(*trace, eager, traced) : traced(),
      trace->annex()};
}

TracePtr TraceCache::FindOrTrace(const Flat& call, const Body& body,
                                 bool exact) const {
  std::vector<tfn::Function::Parameter> parameters;
  auto spec = call.specs().begin();
  for (const tfn::Value* value : call.values()) {
    const size_t i = parameters.size();
    tfn::Function::Parameter& parameter = parameters.emplace_back();
    if (value == nullptr) {
      parameter = {ToCore(**spec), (*spec)->name};
      ++spec;
    } else if (value->is_null()) {
      Throw(tfn::TypeError("tensor ", i, " among the arguments of `",
                           function_->options().name, "` is null"));
    } else {
      parameter = {.spec = value->spec(), .value = *value};
    }
    if (signature_ && i < signature_->size()) {
      parameter.name = (*signature_)[i].name;
    }
    if (parameter.name.empty()) parameter.name = absl::StrCat("arg", i);
  }

  using Result = absl::StatusOr<tfn::Function::Traced>;
  const auto run = [&](tfn::ValueSpan symbols) {
    return Guarded<Result>([&] {
      Traced traced = body(FromCore(symbols));
      return tfn::Function::Traced{ToCore(std::move(traced.results)),
                                   std::move(traced.pattern)};
    });
  };
  TracePtr trace =
      Take(function_->FindOrTrace(call.key(), parameters, run, exact));
  for (const Variable* variable : call.variables()) {
    Bridge::ForgetWith(*variable, function_, call.key());
  }
  return trace;
}

const std::vector<TensorSpec>& TraceCache::signature(
    std::optional<size_t> count) const {
  const std::string& name = function_->options().name;
  if (!signature_) {
    Throw(tfn::TypeError("`", name,
                         "` has no input signature, so get_concrete_function "
                         "needs arguments or specs"));
  }
  if (count && *count != signature_->size()) {
    Throw(tfn::TypeError("`", name, "` takes ", *count,
                         " tensors, but its input signature has ",
                         signature_->size()));
  }
  return *signature_;
}

int64_t TraceCache::tracing_count() const { return function_->tracing_count(); }
void TraceCache::Clear() const { function_->Clear(); }

size_t ResultCount(const tfn::ConcreteFunction& trace) {
  return trace.num_results();
}

const void* PatternOf(const tfn::ConcreteFunction& trace) {
  return trace.annex().get();
}

void Run(const tfn::ConcreteFunction& trace, const Flat& call,
         std::span<Tensor> results) {
  // A Tensor is a Value and nothing more.
  Check(trace.Call(ArgumentsOf(call),
                   absl::MakeSpan(reinterpret_cast<tfn::Value*>(results.data()),
                                  results.size())));
}

void CheckSameKey(const tfn::ConcreteFunction& trace, const Flat& call,
                  std::string_view traced_key) {
  if (call.key() == traced_key) return;
  Throw(tfn::TypeError(
      "this trace of `", trace.name(),
      "` was made for other arguments: only their tensors may change. Call "
      "the function itself to trace it again."));
}

}  // namespace internal
}  // namespace tracefn

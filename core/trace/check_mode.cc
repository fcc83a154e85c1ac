#include "core/trace/check_mode.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/runtime/runner/runner.h"
#include "core/tensor/elements.h"
#include "core/tensor/random_streams.h"
#include "core/tensor/stateful_object.h"
#include "core/tensor/tensor_list.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

// Remembers the values that variables had before this thread first used them,
// and the states of other objects. Journals nest, as a callback of a checked
// call may make another.
class Journal {
 public:
  static Journal* Current() { return current_; }

  Journal() : outer_(std::exchange(current_, this)) { ++internal::open_checks; }
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal() {
    --internal::open_checks;
    current_ = outer_;
  }

  bool is_eager_run() const { return is_eager_run_; }

  // An error if an object has been used whose state cannot be put back.
  const absl::Status& status() const { return status_; }

  // Ignores any tensor but the handle of a variable or of a StatefulObject.
  void Add(const Tensor& handle) {
    const Variable* const variable = handle.object_if<Variable>();
    if (variable != nullptr && variable->id() < first_new_id_) {
      entries_.try_emplace(variable->id(),
                           Entry{handle, variable->Read().value_or(Tensor())});
    }
    StatefulObject* const object = StatefulObject::Behind(handle);
    if (object != nullptr && object->id() < first_new_object_ &&
        !objects_.contains(object->id())) {
      if (absl::StatusOr<StatefulObject::State> state = object->SaveState();
          state.ok()) {
        objects_[object->id()] = {handle, *std::move(state)};
      } else {
        status_.Update(Prefixed(
            absl::StrCat("the check mode runs a call twice, but cannot rewind ",
                         object->tag().name, " that it uses"),
            state.status()));
      }
    }
    if (outer_ != nullptr) outer_->Add(handle);
  }

  // Puts the old values back, and remembers the new ones in their place.
  absl::Status UndoEagerRun() {
    is_eager_run_ = false;
    for (auto& [id, entry] : entries_) {
      Variable& variable = entry.handle.object<Variable>();
      const std::scoped_lock lock(variable.mutex());
      std::swap(variable.locked_value(), entry.value);
    }
    for (auto& [id, entry] : objects_) {
      StatefulObject& object = *StatefulObject::Behind(entry.handle);
      StatefulObject::State after;
      if (object.has_repeatable_state()) {
        TFN_ASSIGN_OR_RETURN(after, object.SaveState());
      }
      TFN_RETURN_IF_ERROR(
          object.RestoreState(std::exchange(entry.state, std::move(after))));
    }
    return status_;
  }

  // The first variable or object that is not as the eager run left it, or "".
  absl::StatusOr<std::string> CompareState() const {
    for (const auto& [id, entry] : objects_) {
      StatefulObject& object = *StatefulObject::Behind(entry.handle);
      if (!object.has_repeatable_state()) continue;
      TFN_ASSIGN_OR_RETURN(StatefulObject::State now, object.SaveState());
      for (const auto& [end, eager] : entry.state) {
        TFN_ASSIGN_OR_RETURN(
            std::string difference,
            DescribeDifference(absl::StrCat("`", object.state_name(), end, "`"),
                               eager, now[end]));
        if (!difference.empty()) return difference;
      }
    }
    for (const auto& [id, entry] : entries_) {
      const Variable& variable = entry.handle.object<Variable>();
      TFN_ASSIGN_OR_RETURN(
          std::string difference,
          DescribeDifference(
              absl::StrCat("the variable `", variable.name(), "`"), entry.value,
              variable.Read().value_or(Tensor())));
      if (!difference.empty()) return difference;
    }
    return "";
  }

 private:
  struct Entry {
    Tensor handle;
    Tensor value;  // Null if the variable is uninitialised.
  };
  struct ObjectEntry {
    Tensor handle;
    StatefulObject::State state;
  };

  static constinit inline thread_local Journal* current_ = nullptr;

  Journal* const outer_;
  // A variable that one of the runs creates has no counterpart in the other.
  const uint64_t first_new_id_ =
      Variable::New(DType::kBool, {}, {}).object<Variable>().id();
  const uint64_t first_new_object_ = StatefulObject::NewId();
  bool is_eager_run_ = true;
  absl::Status status_;
  std::map<uint64_t, ObjectEntry> objects_;
  std::map<uint64_t, Entry> entries_;  // By the variable's id.
};

// Follows from the process's random state, so a seeded program is repeatable.
int64_t DrawSeed() {
  const Tensor draw = TakeDraw({});
  uint64_t seed = 0;
  for (uint32_t word : draw.elements<uint32_t>()) seed = seed * 1000003 + word;
  return static_cast<int64_t>(seed);
}

// Such an error says nothing about the function.
bool WasStopped(const absl::Status& status) {
  return absl::IsCancelled(status) || absl::IsDeadlineExceeded(status);
}

// The flat index of the first element that differs, or -1.
int64_t FindDifference(const Tensor& want, const Tensor& got) {
  if (SameBits(want, got)) return -1;
  const int64_t count = want.num_elements();
  if (IsComplex(want.dtype())) {
    const DType part = RealDTypeOf(want.dtype());
    const int64_t index = FindDifference(want.View(part, {2 * count}),
                                         got.View(part, {2 * count}));
    return index < 0 ? index : index / 2;
  }
  const bool is_float = IsFloat(want.dtype());
  const size_t size = SizeOf(want.dtype());
  const double tolerance = size == 2 ? 1e-2 : size == 4 ? 1e-3 : 1e-9;
  long double squares = 0;  // Wide enough for the square of any double.
  for (int64_t i = 0; is_float && i < count; ++i) {
    const long double x = DoubleAt(want, i);
    if (std::isfinite(x)) squares += x * x;
  }
  const double scale = std::max<double>(std::sqrt(squares / count), 1e-4);
  const auto agree = [&](int64_t i) {
    if (want.dtype() == DType::kString)
      return want.elements<std::string>()[i] == got.elements<std::string>()[i];
    if (!is_float) return IntAt(want, i) == IntAt(got, i);
    const double x = DoubleAt(want, i);
    const double y = DoubleAt(got, i);
    if (!std::isfinite(x)) return x == y || (std::isnan(x) && std::isnan(y));
    return std::abs(x - y) <= tolerance * std::abs(x) + tolerance * scale;
  };
  for (int64_t i = 0; i < count; ++i) {
    if (!agree(i)) return i;
  }
  return -1;
}

// " at [1, 0]" for a flat index, or "" for a scalar.
std::string FormatPosition(const Dims& shape, int64_t index) {
  Dims position = shape;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  if (position.empty()) return "";
  return absl::StrCat(" at [", absl::StrJoin(position, ", "), "]");
}

absl::StatusOr<std::string> FormatElementAt(const Tensor& tensor,
                                            int64_t index) {
  if (tensor.dtype() == DType::kString) {
    return absl::StrCat(
        "\"", absl::Utf8SafeCEscape(tensor.elements<std::string>()[index]),
        "\"");
  }
  const Value flat = Apply("Reshape", {tensor, IntsConstant({-1})});
  TFN_ASSIGN_OR_RETURN(
      const Tensor element,
      Apply("GatherV2", {flat, IntConstant(index), IntConstant(0)}).ToHost());
  return FormatElements(element);
}

absl::StatusOr<std::string> CompareLists(std::string_view name,
                                         const TensorList& eager,
                                         const TensorList& traced) {
  if (eager.length() != traced.length()) {
    return DescribeDifference(absl::StrCat("the size of ", name),
                              absl::StrCat(eager.length()),
                              absl::StrCat(traced.length()));
  }
  for (int64_t i = 0; i < eager.length(); ++i) {
    const absl::StatusOr<Tensor> x = eager.Get(i);
    const absl::StatusOr<Tensor> y = traced.Get(i);
    if (!x.ok() && !y.ok()) continue;
    // One list may know the shape of an unwritten element, and give zeros.
    const Tensor& known = x.ok() ? *x : *y;
    TFN_ASSIGN_OR_RETURN(const Tensor want, eager.Get(i, known.shape()));
    TFN_ASSIGN_OR_RETURN(const Tensor got, traced.Get(i, known.shape()));
    TFN_ASSIGN_OR_RETURN(
        std::string difference,
        DescribeDifference(absl::StrCat(name, "[", i, "]"), want, got));
    if (!difference.empty()) return difference;
  }
  return "";
}

}  // namespace

constinit std::atomic<int> internal::open_checks = 0;

void internal::JournalVariables(absl::Span<const Argument> inputs) {
  if (Journal::Current() == nullptr) return;
  for (const Argument& input : inputs) Journal::Current()->Add(input.tensor());
}

bool IsInEagerRunOfCheck() {
  return Journal::Current() != nullptr && Journal::Current()->is_eager_run();
}

std::string DescribeDifference(std::string_view name, std::string_view eager,
                               std::string_view traced) {
  return absl::StrCat(name, " is ", eager, " eagerly but ", traced,
                      " when traced");
}

absl::StatusOr<std::string> DescribeDifference(std::string_view name,
                                               const Tensor& eager,
                                               const Tensor& traced) {
  const auto type_of = [](const Tensor& tensor) -> std::string {
    if (!tensor) return "not set";
    if (TensorSpec::Of(tensor).is_list()) return "a TensorArray";
    return TensorSpec::Of(tensor).ToString();
  };
  if (type_of(eager) != type_of(traced))
    return DescribeDifference(name, type_of(eager), type_of(traced));
  if (!eager) return "";
  if (const auto* const list = eager.object_if<TensorList>())
    return CompareLists(name, *list, traced.object<TensorList>());
  if (!IsIn(eager.dtype(), kData)) return "";
  TFN_ASSIGN_OR_RETURN(const Tensor want, eager.In(nullptr));
  TFN_ASSIGN_OR_RETURN(const Tensor got, traced.In(nullptr));
  const int64_t index = FindDifference(want, got);
  if (index < 0) return "";
  TFN_ASSIGN_OR_RETURN(const std::string x, FormatElementAt(want, index));
  TFN_ASSIGN_OR_RETURN(const std::string y, FormatElementAt(got, index));
  return DescribeDifference(
      absl::StrCat(name, FormatPosition(want.shape(), index)), x, y);
}

absl::StatusOr<std::optional<CheckFailure>> CheckCall(
    const ConcreteFunction& trace, const CallToCheck& call) {
  const auto failure = [&](std::string_view difference, absl::Status error) {
    std::string message = absl::StrCat(
        "`", trace.name(), "` differs from its eager run: ", difference,
        absl::StrReplaceAll(error.message(), {{"\n", " "}}), ". ");
    if (!call.changed_state.empty()) {
      absl::StrAppend(&message, "Since it was traced, ", call.changed_state,
                      ". ");
    }
    message +=
        "A trace reads the state around it only once: pass what changes as an "
        "argument, or keep it in a Variable.";
    return CheckFailure{std::move(message), std::move(error)};
  };
  // The draws of host code are not in the graph.
  const bool may_draw = trace.graph().Contains(OpKind::kRandom) ||
                        trace.graph().Contains(OpKind::kHostCode);
  const int64_t seed = may_draw ? DrawSeed() : 0;
  Journal journal;
  for (const Value& capture : trace.closure().captures) {
    if (capture.is_eager()) journal.Add(capture.tensor());
  }
  TFN_RETURN_IF_ERROR(journal.status());

  absl::Status eager;
  {
    const UnrecordedScope unrecorded;  // No tape may see a run that is undone.
    if (may_draw) ResetStreams(seed);
    eager = call.run_eagerly();
    TFN_RETURN_IF_ERROR(journal.UndoEagerRun());
  }
  if (WasStopped(eager)) return eager;

  if (may_draw) ResetStreams(seed);
  absl::Status traced = call.run_traced();
  if (!traced.ok()) {
    if (!eager.ok() || WasStopped(traced)) return traced;
    return failure("only the traced call raised ", traced);
  }
  if (!eager.ok()) return failure("only the eager call raised ", eager);

  const UnrecordedScope unrecorded;
  TFN_ASSIGN_OR_RETURN(std::string difference, call.compare_results());
  if (difference.empty()) {
    TFN_ASSIGN_OR_RETURN(difference, journal.CompareState());
  }
  if (difference.empty()) return std::nullopt;
  return failure(difference, absl::OkStatus());
}

}  // namespace tfn

// Notices when a function is traced again and again, and says why.

#ifndef CORE_TRACE_RETRACING_H_
#define CORE_TRACE_RETRACING_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

namespace tfn {

// One property of a call's arguments on which its trace depends.
struct ArgumentFact {
  enum class Kind : uint8_t {
    kParameters,  // Which arguments were passed.
    kStructure,   // The class and keys of a container.
    kFixedPart,   // What else a container has, besides its items.
    kDType,
    kShape,
    kValue,      // A number, a string or the like.
    kObject,     // Something that counts by its identity.
    kAttribute,  // One that the traced code read from an object.
    kGenerator,  // One that the traced code advanced. It always counts as new.
    kOpaque,     // All but the tensors of a nest that cannot be described.
  };

  Kind kind;
  std::string name;  // Of the argument or its part, as the warning shows it.
  std::string key;   // Equal for two calls just when the fact is the same.
  std::string text;  // The fact, as the warning shows it.
  std::string type;  // For kValue and kObject.
};

// A container comes before its items.
using ArgumentFacts = std::vector<ArgumentFact>;

// Warns once, when 5 of a function's last 10 calls have made a trace. It is
// told only of those calls, so a cached call costs its frontend just a count.
// Not thread-safe.
class RetracingMonitor {
 public:
  struct Change {
    ArgumentFacts before;  // Of the previous call that made a trace.
    ArgumentFacts now;
  };

  // Notes that call number `call` made a trace. Returns the warning, which
  // names the first fact that changed, or "". Calls `describe` only if a
  // warning is due.
  std::string NoteTrace(std::string_view function, int64_t call,
                        absl::FunctionRef<Change()> describe);

 private:
  std::vector<int64_t> tracing_calls_;  // The last few, oldest first.
  bool has_warned_ = false;
};

}  // namespace tfn

#endif  // CORE_TRACE_RETRACING_H_

// The functions of a file, and the check that comes before any node is built.

#ifndef CORE_SERIALIZE_IMPORT_LIBRARY_H_
#define CORE_SERIALIZE_IMPORT_LIBRARY_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "core/serialize/files/load_limits.h"
#include "core/serialize/import/plan.h"
#include "core/serialize/wire/graph_def.pb.h"
#include "core/threads/mutex.h"

namespace tfn {

// Thread-safe.
class Library {
 public:
  struct Function {
    const wire::FunctionDef* def = nullptr;
    bool has_own_gradient = false;
    std::optional<Plan> plan;  // Once Admit has reached it.
  };

  // Both must outlive this.
  Library(const wire::FunctionDefLibrary& functions, const LoadLimits& limits);

  // Follows a plan or a function into all the functions that it calls. Refuses
  // recursion, cycles and what passes the limits, and lists all that tracefn
  // lacks. Returns the weight of the nodes, with each call written out.
  absl::StatusOr<int64_t> Admit(const Plan& plan);
  absl::StatusOr<int64_t> Admit(std::string_view function);

  const Function* Find(std::string_view name) const;  // Null if there is none.

 private:
  class Survey;

  const LoadLimits& limits_;
  Mutex mutex_;
  absl::node_hash_map<std::string_view, Function> functions_;
};

// Refuses a function that has the name of an op, or of another that differs.
absl::Status CheckFunctionNames(const wire::FunctionDefLibrary& functions);

// The lines of an error of Admit that each name something not supported.
std::vector<std::string> LacksListedIn(const absl::Status& status);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_LIBRARY_H_

// The functions of a file, and the check that comes before any node is built.

#ifndef CORE_SERIALIZE_LIBRARY_H_
#define CORE_SERIALIZE_LIBRARY_H_

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "core/serialize/graph_def.h"
#include "core/serialize/graph_def.pb.h"
#include "core/serialize/plan.h"

namespace tfn {

// Thread-safe.
class Library {
 public:
  struct Function {
    const wire::FunctionDef* def = nullptr;
    std::optional<Plan> plan;  // Once Admit has reached it.
  };

  // Both must outlive this.
  Library(const wire::FunctionDefLibrary& functions,
          const LoadOptions& options);

  // Follows a plan or a function into all the functions that it calls. Refuses
  // recursion, cycles and what passes the limits, and lists all that tracefn
  // lacks.
  absl::Status Admit(const Plan& plan);
  absl::Status Admit(std::string_view function);

  const Function* Find(std::string_view name) const;  // Null if there is none.

 private:
  class Survey;

  const LoadOptions& options_;
  std::mutex mutex_;
  absl::node_hash_map<std::string_view, Function> functions_;
};

// The lines of an error of Admit that each name something not supported.
std::vector<std::string> LacksListedIn(const absl::Status& status);

}  // namespace tfn

#endif  // CORE_SERIALIZE_LIBRARY_H_

// The functions of a file, and the check that comes before any node is built.

#ifndef CORE_SERIALIZE_LIBRARY_H_
#define CORE_SERIALIZE_LIBRARY_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "core/serialize/graph_def.h"
#include "core/serialize/graph_def.pb.h"
#include "core/serialize/plan.h"

namespace tfn {

class Library {
 public:
  struct Function {
    const wire::FunctionDef* def = nullptr;
    Plan plan;  // Once Admit has reached it.
  };

  // Both must outlive this.
  Library(const wire::FunctionDefLibrary& functions,
          const LoadOptions& options);

  // Follows `plan` into all the functions that it calls. Refuses recursion,
  // cycles and what passes the limits, and lists all that tracefn lacks.
  absl::Status Admit(const Plan& plan);

  const Function* Find(std::string_view name) const;  // Null if there is none.

 private:
  // Of a plan with all its calls written out.
  struct Extent {
    int64_t nodes = 0;
    int depth = 0;
  };
  struct Entry : Function {
    bool is_open = false;
    std::optional<Extent> extent;
  };
  struct Users {
    std::string first;
    int64_t count = 0;
  };

  absl::StatusOr<Extent> Survey(const Plan& plan, std::string_view function,
                                int depth);
  absl::StatusOr<Extent> SurveyCall(std::string_view name, int depth);

  const LoadOptions& options_;
  absl::node_hash_map<std::string_view, Entry> functions_;
  std::map<std::string, Users> lacks_;
  const wire::NodeDef* cycle_ = nullptr;
};

absl::Status TooManyNodesError(const LoadOptions& options);

}  // namespace tfn

#endif  // CORE_SERIALIZE_LIBRARY_H_

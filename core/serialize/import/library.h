// The functions of a file, and their validation before any node is built.

#ifndef CORE_SERIALIZE_IMPORT_LIBRARY_H_
#define CORE_SERIALIZE_IMPORT_LIBRARY_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "core/files/load_limits.h"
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
    std::optional<Plan> plan;  // Once Validate has reached it.
  };

  // Both must outlive this.
  Library(const wire::FunctionDefLibrary& functions, const LoadLimits& limits);

  // Follows a plan or a function into all the functions that it calls. Fails on
  // recursion, a cycle, an exceeded limit or unsupported features, which it
  // lists. Returns the weight of the nodes (see Plan::Step), with each call
  // inlined.
  absl::StatusOr<int64_t> Validate(const Plan& plan);
  absl::StatusOr<int64_t> Validate(std::string_view function,
                                   bool allows_unsupported = false);

  const Function* Find(std::string_view name) const;  // Null if there is none.

  // Whether a function works on ragged tensors in variants, which are strings
  // here: see core/ops/ragged/boxes.cc.
  bool has_boxes() const { return has_boxes_; }

 private:
  class Validator;

  const LoadLimits& limits_;
  bool has_boxes_ = false;
  Mutex mutex_;
  absl::node_hash_map<std::string_view, Function> functions_;
};

// Refuses a function that has the name of an op, or of another that differs.
absl::Status CheckFunctionNames(const wire::FunctionDefLibrary& functions);

// An error that lists unsupported features, as Validate gives; and its list.
absl::Status UnsupportedError(const std::vector<std::string>& features);
std::vector<std::string> UnsupportedFeaturesIn(const absl::Status& status);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_LIBRARY_H_

// A gradient that a file gives an IdentityN node.
//
// The node names a type of gradient, for which the library names a function.
// TensorFlow stores the other details among a SavedModel's
// objects. tracefn also writes the role of each input on the node, so that a
// file with no objects can hold a gradient too.

#ifndef CORE_SERIALIZE_IMPORT_FILE_GRADIENT_H_
#define CORE_SERIALIZE_IMPORT_FILE_GRADIENT_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/tensor.h"

namespace tfn {

inline constexpr std::string_view kGradientTypeAttr = "_gradient_op_type";
// A string with an InputRole for each input.
inline constexpr std::string_view kInputRolesAttr = "_tracefn_input_roles";

// The inputs come in this order, with the two kinds of target mixed.
enum class InputRole : char {
  kResult = 'r',
  kTarget = 't',
  kTargetWithoutGradient = 'n',
  kBound = 'b',  // The function takes it after the gradients.
};

// A gradient's function may have a custom gradient in it, for the next order.
// A rule that calls itself has no last order, so files hold this many.
inline constexpr int kMaxGradientOrders = 8;

// The error for taking a gradient that a file names but does not hold.
absl::Status UnsavedGradientError();

struct FileGradient {
  static absl::StatusOr<FileGradient> WithRoles(std::string_view function,
                                                std::string_view roles);

  // A function of the library. It takes a gradient for each of the node's own
  // inputs, and then `bound`.
  std::string_view function;
  // How many of those are results, which come before the targets. If the file
  // does not say, each may be both.
  std::optional<size_t> results;
  // For each of those, whether the function gives a gradient for it.
  std::vector<bool> gives;
  // After its own, the node has one more input for each of these that is null.
  std::vector<Tensor> bound;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_FILE_GRADIENT_H_

// A gradient that a file gives an IdentityN node of one of its functions.

#ifndef CORE_SERIALIZE_IMPORT_FILE_GRADIENT_H_
#define CORE_SERIALIZE_IMPORT_FILE_GRADIENT_H_

#include <string_view>
#include <vector>

#include "core/tensor/tensor.h"

namespace tfn {

struct FileGradient {
  // Of the library. It takes a gradient for each output, and then `bound`.
  std::string_view function;
  // For each input, whether the function gives a gradient for it.
  std::vector<bool> gives;
  // The node has one more input for each of these that is null, and no output.
  std::vector<Tensor> bound;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_FILE_GRADIENT_H_

// Switches in the process's environment.

#ifndef CORE_TENSOR_ENVIRONMENT_H_
#define CORE_TENSOR_ENVIRONMENT_H_

#include <cstdlib>
#include <string_view>

namespace tfn {

// Whether `variable` is set, to something other than "" and "0".
inline bool IsSwitchedOn(const char* variable) {
  const char* const text = std::getenv(variable);
  return text != nullptr && *text != '\0' && std::string_view(text) != "0";
}

}  // namespace tfn

#endif  // CORE_TENSOR_ENVIRONMENT_H_

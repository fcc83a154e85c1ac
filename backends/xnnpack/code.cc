#include "backends/xnnpack/code.h"

#include <string>

#include "backends/common/fusion.h"

namespace tfn::cpu {

std::string Describe(const Note& note) {
  if (note.heading != nullptr) return std::string(note.heading) + ":";
  const std::string text = fusion::Summary(*note.program, *note.task);
  const std::string method =
      note.kernel == nullptr ? "" : note.kernel->Method();
  return method.empty() ? text : text + " (" + method + ")";
}

}  // namespace tfn::cpu

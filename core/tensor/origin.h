// Where in the user's program something came from.

#ifndef CORE_TENSOR_ORIGIN_H_
#define CORE_TENSOR_ORIGIN_H_

#include <string>
#include <string_view>

namespace tfn {

struct SourceLine {
  const char* file = nullptr;  // Lives as long as the process; null if unknown.
  int line = 0;

  // For a file name that does not live that long.
  static SourceLine Interned(std::string_view file, int line);

  std::string ToString() const;  // "model.py:31", or "" if unknown.
};

// The graph node behind an instruction or an error.
struct Origin {
  std::string_view op;  // Lives as long as the process.
  std::string name;     // Optional, and not necessarily unique.
  SourceLine source;

  // "model.py:31: MatMul", or "MatMul `dense/logits`".
  std::string ToString() const;
};

}  // namespace tfn

#endif  // CORE_TENSOR_ORIGIN_H_

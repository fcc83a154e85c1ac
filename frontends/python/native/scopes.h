// The core's thread-local scopes, for Python's `with` statements.

#ifndef FRONTENDS_PYTHON_NATIVE_SCOPES_H_
#define FRONTENDS_PYTHON_NATIVE_SCOPES_H_

#include <cstdint>
#include <string>

namespace tfn::python {

// What tf.name_scope puts before names: "" or "outer/inner/".
const std::string& NamePrefix();

// Ends the scopes that Python opens during its life and leaves open, as a
// suspended generator does. They may refer to a trace that is about to end.
class ScopeFence {
 public:
  ScopeFence();
  ScopeFence(const ScopeFence&) = delete;
  ScopeFence& operator=(const ScopeFence&) = delete;
  ~ScopeFence();

 private:
  uint64_t first_;
  std::string outer_prefix_;
};

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_SCOPES_H_

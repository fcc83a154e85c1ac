// The core's thread-local scopes, for Python's `with` statements.

#ifndef FRONTENDS_PYTHON_NATIVE_SCOPES_H_
#define FRONTENDS_PYTHON_NATIVE_SCOPES_H_

#include <cstdint>
#include <memory>
#include <string>

namespace tfn::python {

// What tf.name_scope puts before names: "" or "outer/inner/".
const std::string& NamePrefix();

// Holds a scope of the core until CloseScope is given the result, or that of an
// earlier call.
uint64_t KeepOpen(std::shared_ptr<void> scope);
void CloseScope(uint64_t id);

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

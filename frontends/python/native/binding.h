// What all parts of the extension share: how values and errors cross between
// Python and the core. Unless a comment says otherwise, the GIL must be held.

#ifndef FRONTENDS_PYTHON_NATIVE_BINDING_H_
#define FRONTENDS_PYTHON_NATIVE_BINDING_H_

#include <nanobind/nanobind.h>

#include <exception>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "core/tensor/status.h"
#include "core/threads/stack.h"
#include "core/trace/value.h"

namespace tfn::python {

namespace nb = nanobind;

// Sets the Python exception for `status`: the very one that it carries, or else
// one of tracefn.errors. Returns null.
PyObject* SetError(const absl::Status& status);
// The same, thrown as nb::python_error.
[[noreturn]] void Raise(const absl::Status& status);

inline void Check(const absl::Status& status) {
  if (!status.ok()) [[unlikely]] {
    Raise(status);
  }
}
template <typename T>
T Take(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// Takes the Python exception that is set, into a Status that carries it.
absl::Status StatusFromPython();
// Sets ResourceExhaustedError, or MemoryError if even that cannot be made.
void SetOutOfMemory();

// In a catch block, sets the Python exception for the C++ one. Returns null.
PyObject* SetErrorFromException();

// For code that the core calls: no exception may pass through the core. `call`
// returns a Status, StatusOr or Value.
template <typename Call>
auto Guarded(const Call& call) -> decltype(call()) {
  try {
    TFN_RETURN_IF_ERROR(CheckStack());
    return call();
  } catch (...) {
    SetErrorFromException();
    return StatusFromPython();
  }
}

// Holds the GIL, whether or not this thread had it.
class Gil {
 public:
  Gil();
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;
  ~Gil();

 private:
  bool was_released_;  // By ReleaseGil.
  PyGILState_STATE state_ = {};
};

// These need no GIL. The last two are the hooks of LongWork.
bool HoldsGil();
void* ReleaseGil();
void RestoreGil(void* token);

// A reference that may be copied and dropped without the GIL. The garbage
// collector cannot see it.
std::shared_ptr<PyObject> Share(nb::object object);

// An attribute of one of the package's modules, such as ("_values.shape",
// "TensorSpec").
nb::object PackageAttr(const char* module, const char* name);

// The same, looked up on first use and then kept. For static variables, whose
// own initialisers must not run Python: that could deadlock with the GIL.
class LazyAttr {
 public:
  constexpr LazyAttr(const char* module, const char* name)
      : module_(module), name_(name) {}
  nb::handle operator*() {
    if (found_ == nullptr) found_ = PackageAttr(module_, name_).release().ptr();
    return found_;
  }

 private:
  const char* module_;
  const char* name_;
  PyObject* found_ = nullptr;
};

// Owns the new reference that a CPython function returned. Throws for null.
inline nb::object Own(PyObject* object) {
  if (object == nullptr) [[unlikely]] {
    nb::raise_python_error();
  }
  return nb::steal(object);
}

// What a weak reference refers to, or a null object.
nb::object Referent(PyObject* weak);

// Bytes that are not UTF-8 are escaped.
nb::str Text(std::string_view text);
inline std::string_view View(const nb::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

// What a tf.Tensor holds, or null for any other object.
const Value* AsValue(PyObject* object);
// The handle of a tf.Variable, or null for any other object.
const Value* AsVariableHandle(PyObject* object);

// A tf.Tensor, or None for a null value. For an error, NewTensor sets it and
// returns null, and the others throw.
PyObject* NewTensor(Value value);
nb::object Wrap(Value value);
nb::list WrapAll(ValueSpan values);

// tf.convert_to_tensor. The result must have `dtype`, and has `hint` if that
// can hold it; kInvalid leaves either open. Gives an error value and never
// throws.
Value ToValue(PyObject* object, DType dtype = DType::kInvalid,
              DType hint = DType::kInvalid);
// ToValue of each item of an iterable. Throws.
Values ToValues(nb::handle objects);

// These take whatever TensorFlow takes for a dtype, a shape or a spec. A
// TensorSpec of a handle keeps its inner dtype. All throw.
DType ToDType(nb::handle object);
PartialShape ToShape(nb::handle object);
TensorSpec ToSpec(nb::handle object);
nb::object FromDType(DType dtype);
nb::object FromShape(const PartialShape& shape);
nb::object FromSpec(const TensorSpec& spec);

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_BINDING_H_

// Errors between Python's exceptions and the core's statuses. See binding.h.

#include <cstring>
#include <optional>
#include <string>

#include "absl/strings/cord.h"
#include "core/serialize/import/loaded_source.h"
#include "core/tensor/memory_limit.h"
#include "frontends/python/native/binding.h"

namespace tfn::python {
namespace {

// The payload is a pointer to the exception, and keeps it alive.
constexpr std::string_view kExceptionKey = "tracefn/python_exception";

PyObject* CarriedException(const absl::Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kExceptionKey);
  PyObject* exception = nullptr;
  if (payload && payload->size() == sizeof(void*)) {
    std::memcpy(&exception, std::string(*payload).data(), sizeof(void*));
  }
  return exception;
}

// What is left of an exception where the core keeps an error but no payload.
absl::Status Summary(PyObject* exception) {
  const nb::object text = nb::steal(PyObject_Str(exception));
  const char* const utf8 = text ? PyUnicode_AsUTF8(text.ptr()) : nullptr;
  PyErr_Clear();
  const std::string message = absl::StrCat(Py_TYPE(exception)->tp_name, ": ",
                                           utf8 != nullptr ? utf8 : "");
  // As KeyboardInterrupt, which `ignore_errors` must not swallow.
  if (!PyErr_GivenExceptionMatches(exception, PyExc_Exception))
    return absl::CancelledError(message);
  if (PyErr_GivenExceptionMatches(exception, PyExc_TypeError))
    return TypeError(message);
  if (PyErr_GivenExceptionMatches(exception, PyExc_ValueError))
    return ValueError(message);
  return absl::UnknownError(message);
}

}  // namespace

PyObject* SetError(const absl::Status& status) {
  try {
    static LazyAttr make("errors", "_from_status");
    nb::object exception = nb::borrow(CarriedException(status));
    if (!exception) {
      exception = (*make)(static_cast<int>(status.code()),
                          Text(WithLineOfCall(status).message()),
                          MistakeOf(status) == Mistake::kType,
                          MistakeOf(status) == Mistake::kValue);
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
      return nullptr;
    }
    PyObject* const raised = exception.release().ptr();
    PyErr_Restore(Py_NewRef(Py_TYPE(raised)), raised,
                  PyException_GetTraceback(raised));
    return nullptr;
  } catch (...) {
    return SetErrorFromException();
  }
}

void Raise(const absl::Status& status) {
  SetError(status);
  nb::raise_python_error();
}

absl::Status StatusFromPython() {
  PyObject* type = nullptr;
  PyObject* exception = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &exception, &traceback);
  if (type == nullptr) return absl::InternalError("no Python exception is set");
  PyErr_NormalizeException(&type, &exception, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(exception, traceback);
  Py_DECREF(type);
  Py_XDECREF(traceback);

  struct Carried {
    PyObject* pointer;
    std::shared_ptr<PyObject> owner;
  };
  auto carried = std::make_shared<Carried>(
      Carried{exception, Share(nb::steal(exception))});
  const std::string_view bytes(reinterpret_cast<const char*>(&carried->pointer),
                               sizeof(void*));
  absl::Status status = Summary(exception);
  status.SetPayload(kExceptionKey,
                    absl::MakeCordFromExternal(bytes, [carried] {}));
  return status;
}

void SetOutOfMemory() {
  static constinit thread_local bool is_trying = false;
  if (std::exchange(is_trying, true))
    return static_cast<void>(PyErr_NoMemory());
  try {
    SetError(OutOfMemory());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  }
  is_trying = false;
}

PyObject* SetErrorFromException() {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    SetOutOfMemory();
  } catch (const std::length_error&) {
    SetOutOfMemory();
  } catch (const nb::cast_error&) {
    PyErr_SetString(PyExc_TypeError, "an argument has the wrong type");
  } catch (const nb::builtin_exception& error) {
    PyErr_SetString(error.type() == nb::exception_type::type_error
                        ? PyExc_TypeError
                        : PyExc_ValueError,
                    error.what());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

}  // namespace tfn::python

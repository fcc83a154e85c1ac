#include "frontends/python/native/binding.h"

#include <cxxabi.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <optional>
#include <string>

#include "absl/strings/cord.h"
#include "core/tensor/memory_limit.h"

namespace tfn::python {
namespace {

// By number, those that FromDType has given.
std::array<PyObject*, 8 * sizeof(DTypeSet)> dtype_objects = {};

// Set while this thread has let go of the GIL. The PyGILState functions cannot
// stand in for it: they do not work once the interpreter has begun to exit.
constinit thread_local PyThreadState* released = nullptr;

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
      exception =
          (*make)(static_cast<int>(status.code()), Text(status.message()),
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
  } catch (const abi::__forced_unwind&) {
    WaitForExit();
  }
  return nullptr;
}

void WaitForExit() {
  while (true) pause();
}

bool HoldsGil() { return released == nullptr && PyGILState_Check() != 0; }

void* ReleaseGil() {
  return HoldsGil() ? released = PyEval_SaveThread() : nullptr;
}

void RestoreGil(void* /*token*/) {
  UnlessExiting([] { PyEval_RestoreThread(std::exchange(released, nullptr)); });
}

Gil::Gil() : was_released_(released != nullptr) {
  if (was_released_) {
    RestoreGil(released);
  } else {
    state_ = UnlessExiting(PyGILState_Ensure);
  }
}

Gil::~Gil() {
  if (was_released_) {
    released = PyEval_SaveThread();
  } else {
    PyGILState_Release(state_);
  }
}

std::shared_ptr<PyObject> Share(nb::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            if (!Py_IsInitialized()) return;
            const Gil gil;
            Py_XDECREF(held);
          }};
}

nb::object PackageAttr(const char* module, const char* name) {
  return nb::module_::import_(absl::StrCat("tracefn.", module).c_str())
      .attr(name);
}

nb::object Referent(PyObject* weak) {
#if PY_VERSION_HEX >= 0x030D0000
  PyObject* object = nullptr;
  PyWeakref_GetRef(weak, &object);
  return nb::steal(object);
#else
  PyObject* const object = PyWeakref_GET_OBJECT(weak);
  return nb::borrow(object == Py_None ? nullptr : object);
#endif
}

nb::str Text(std::string_view text) {
  return nb::borrow<nb::str>(Own(PyUnicode_DecodeUTF8(
      text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace")));
}

nb::object Wrap(Value value) { return Own(NewTensor(std::move(value))); }

nb::list WrapAll(ValueSpan values) {
  nb::list list;
  for (const Value& value : values) list.append(Wrap(value));
  return list;
}

Values ToValues(nb::handle objects) {
  Values values;
  for (nb::handle object : objects) {
    Check(values.emplace_back(ToValue(object.ptr())).status());
  }
  return values;
}

DType ToDType(nb::handle object) {
  static LazyAttr number_of("_dtypes", "number_of");
  for (size_t i = 0; i < dtype_objects.size(); ++i) {
    if (dtype_objects[i] == object.ptr()) return static_cast<DType>(i);
  }
  const auto dtype = static_cast<DType>(nb::cast<int>((*number_of)(object)));
  FromDType(dtype);  // So that its object is found above from now on.
  return dtype;
}

PartialShape ToShape(nb::handle object) {
  static LazyAttr shape_class("_shape", "TensorShape");
  const nb::object sizes = (*shape_class)(object).attr("_dims");
  if (sizes.is_none()) return {};
  Dims dims;
  for (nb::handle size : sizes) {
    dims.push_back(size.is_none() ? kUnknown : nb::cast<int64_t>(size));
  }
  if (dims.size() > kMaxRank) {
    Raise(ValueError("a shape has at most ", kMaxRank, " axes, not ",
                     dims.size()));
  }
  return dims;
}

TensorSpec ToSpec(nb::handle object) {
  if (const Value* value = AsValue(object.ptr())) return value->spec();
  const nb::object inner = nb::getattr(object, "_inner", nb::none());
  return {ToDType(object.attr("dtype")), ToShape(object.attr("shape")),
          inner.is_none() ? DType::kInvalid : ToDType(inner)};
}

nb::object FromDType(DType dtype) {
  static LazyAttr by_number("_dtypes", "BY_NUMBER");
  if (dtype == DType::kInvalid) return nb::none();
  PyObject*& entry = dtype_objects[static_cast<int>(dtype)];
  if (entry == nullptr) {
    entry = nb::object((*by_number)[nb::int_(static_cast<int>(dtype))])
                .release()
                .ptr();
  }
  return nb::borrow(entry);
}

namespace {

nb::object NewShape(const PartialShape& shape) {
  static LazyAttr make("_shape", "trusted_shape");
  if (!shape.has_rank()) return (*make)(nb::none());
  nb::object sizes = Own(PyTuple_New(shape.rank()));
  for (int64_t i = 0; i < shape.rank(); ++i) {
    const int64_t size = shape.dim(i);
    nb::object item = size < 0 ? nb::none() : Own(PyLong_FromLongLong(size));
    PyTuple_SET_ITEM(sizes.ptr(), i, item.release().ptr());
  }
  return (*make)(sizes);
}

}  // namespace

// A TensorShape never changes, so recent ones are given out again.
nb::object FromShape(const PartialShape& shape) {
  struct Recent {
    PartialShape shape;
    PyObject* object = nullptr;
  };
  static auto* const recent = new std::array<Recent, 256>;
  uint64_t hash = 0;
  for (const int64_t size : shape.dims()) {
    hash = (hash + size + 2) * 0x9e3779b97f4a7c15;
  }
  Recent& entry = (*recent)[hash >> 56];
  if (entry.object != nullptr && entry.shape == shape) {
    return nb::borrow(entry.object);
  }
  nb::object made = NewShape(shape);
  entry.shape = shape;
  Py_XDECREF(std::exchange(entry.object, Py_NewRef(made.ptr())));
  return made;
}

nb::object FromSpec(const TensorSpec& spec) {
  static LazyAttr spec_class("_shape", "TensorSpec");
  nb::object result =
      (*spec_class)(FromShape(spec.shape), FromDType(spec.dtype));
  if (spec.is_handle()) result.attr("_inner") = FromDType(spec.inner);
  return result;
}

}  // namespace tfn::python

#include "frontends/python/native/call_key.h"

#include <cmath>
#include <limits>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "core/tensor/elements.h"
#include "frontends/python/native/convert.h"
#include "frontends/python/native/numpy.h"

namespace tfn::python {

template <typename T>
void CallKey::AddWord(char tag, T word) {
  const char* const start = reinterpret_cast<const char*>(&word);
  bytes_.push_back(tag);
  bytes_.insert(bytes_.end(), start, start + sizeof(T));
}

void CallKey::AddBytes(char tag, std::string_view bytes) {
  AddWord(tag, bytes.size());
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

void CallKey::AddKeyword(PyObject* name, PyObject* object) {
  bytes_.push_back('=');
  AddOther(name);
  Add(object);
}

void CallKey::AddOther(PyObject* object) {
  if (object == Py_None) return bytes_.push_back('n');
  if (PyBool_Check(object))
    return bytes_.push_back(object == Py_True ? '1' : '0');
  if (PyFloat_CheckExact(object)) {
    const double number = PyFloat_AS_DOUBLE(object);
    return AddWord('f', std::isnan(number)
                            ? std::numeric_limits<double>::quiet_NaN()
                            : number);
  }
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow == 0) return AddWord('i', number);
  } else if (PyUnicode_CheckExact(object)) {
    // Equal strings have the same width of character.
    const auto width = static_cast<size_t>(PyUnicode_KIND(object));
    bytes_.push_back('s');
    return AddBytes(static_cast<char>(width),
                    {static_cast<const char*>(PyUnicode_DATA(object)),
                     width * PyUnicode_GET_LENGTH(object)});
  } else if (PyBytes_CheckExact(object)) {
    return AddBytes('b', {PyBytes_AS_STRING(object),
                          static_cast<size_t>(PyBytes_GET_SIZE(object))});
  } else if (AsValue(object) != nullptr) {
    return AddTensor(nb::borrow(object));
  } else if (AsVariableHandle(object) != nullptr) {
    return AddWord('v', reinterpret_cast<uintptr_t>(object));
  } else if (IsArray(object) || IsNumPyScalar(object)) {
    return AddTensor(Wrap(Convert(object)));
  }
  Check(CheckStack());
  if (Py_EnterRecursiveCall(" in an argument of a tf.function") != 0) {
    nb::raise_python_error();
  }
  const absl::Cleanup leave = [] { Py_LeaveRecursiveCall(); };
  AddContainer(nb::borrow(object).ptr());
}

void CallKey::AddContainer(PyObject* object) {
  static LazyAttr describe("_arguments", "describe");
  if (PyTuple_CheckExact(object)) return AddItems('(', object);
  if (PyList_CheckExact(object)) return AddItems('[', object);
  if (PyDict_CheckExact(object)) {
    bytes_.push_back('{');
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(object, &at, &key, &value) != 0;) {
      const nb::object held = nb::borrow(value);
      AddName(key);
      Add(value);
    }
    return bytes_.push_back(')');
  }
  const nb::object description = (*describe)(nb::handle(object));
  bytes_.push_back('o');
  AddName(PyTuple_GET_ITEM(description.ptr(), 0));
  AddItems('(', PyTuple_GET_ITEM(description.ptr(), 1));
}

void CallKey::AddName(PyObject* object) {
  const size_t count = tensors_.size();
  Add(object);
  for (size_t i = count; i < tensors_.size(); ++i) {
    const Tensor value = tensors_[i]->static_value();
    if (!value) Raise(TypeError("a symbolic tensor cannot be a key"));
    std::string bits;
    AppendBits(value, bits);
    AddBytes('#', bits);
  }
  tensors_.resize(count);
}

void CallKey::AddItems(char tag, PyObject* sequence) {
  bytes_.push_back(tag);
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence); ++i) {
    Add(PySequence_Fast_GET_ITEM(sequence, i));
  }
  bytes_.push_back(')');
}

}  // namespace tfn::python

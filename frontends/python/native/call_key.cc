#include "frontends/python/native/call_key.h"

#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "frontends/python/native/convert.h"
#include "frontends/python/native/numpy.h"

namespace tfn::python {
namespace {

// The versions of some recent classes. Python gives a class a new version when
// it changes, and never one that another has had.
class RecentClasses {
 public:
  void AddThatOf(PyObject* object) {
    const unsigned version = Py_TYPE(object)->tp_version_tag;
    versions_[version % versions_.size()] = version;
  }
  bool HasThatOf(PyObject* object) const {
    const unsigned version = Py_TYPE(object)->tp_version_tag;
    return version != 0 && versions_[version % versions_.size()] == version;
  }

 private:
  std::array<unsigned, 256> versions_ = {};
};

// What `describe` has said of whole classes.
constinit RecentClasses by_identity;
constinit RecentClasses named_tuples;

// An attribute, without any `__getattr__`; or null. For the name None, the
// number of attributes.
nb::object Stored(PyObject* owner, PyObject* name) {
  PyObject* found = nullptr;
  if (Py_TYPE(owner)->tp_dictoffset != 0) {
    const nb::object all = Own(PyObject_GenericGetDict(owner, nullptr));
    if (name == Py_None) return nb::int_(PyDict_Size(all.ptr()));
    found = Py_XNewRef(PyDict_GetItem(all.ptr(), name));
  }
  if (found == nullptr) found = PyObject_GenericGetAttr(owner, name);
  if (found == nullptr) PyErr_Clear();
  return nb::steal(found);
}

}  // namespace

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
  } else if (by_identity.HasThatOf(object)) {
    return AddObject(object);
  } else if (!is_fixed_ && (IsArray(object) || IsNumPyScalar(object))) {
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
  static LazyAttr describe("_function.arguments", "describe");
  if (PyTuple_CheckExact(object)) return AddItems('(', object);
  if (PyList_CheckExact(object)) return AddItems('[', object);
  if (PyDict_CheckExact(object)) {
    bytes_.push_back('{');
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(object, &at, &key, &value) != 0;) {
      const nb::object held = nb::borrow(value);
      AddFixed(key);
      Add(value);
    }
    return bytes_.push_back(')');
  }
  const auto add_named_tuple = [&] {
    AddWord('t', reinterpret_cast<uintptr_t>(Py_TYPE(object)));
    AddItems('(', object);
  };
  if (named_tuples.HasThatOf(object)) return add_named_tuple();
  const nb::object description = (*describe)(nb::handle(object));
  if (description.is_none()) {
    by_identity.AddThatOf(object);
    return AddObject(object);
  }
  if (!PyTuple_Check(description.ptr())) {
    named_tuples.AddThatOf(object);
    return add_named_tuple();
  }
  PyObject* const facts = PyTuple_GET_ITEM(description.ptr(), 0);
  PyObject* const parts = PyTuple_GET_ITEM(description.ptr(), 1);
  if (facts == Py_None) return AddItems('[', parts);
  bytes_.push_back('o');
  AddFixed(facts);
  AddItems('(', parts);
}

void CallKey::AddObject(PyObject* object) {
  has_objects_ = true;
  AddWord('p', reinterpret_cast<uintptr_t>(object));
}

void CallKey::AddFixed(PyObject* object) {
  const bool was_fixed = std::exchange(is_fixed_, true);
  Add(object);
  is_fixed_ = was_fixed;
}

void CallKey::AddReads(PyObject* reads) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(reads); ++i) {
    PyObject* const read = PyTuple_GET_ITEM(reads, i);
    PyObject* const holder = PyTuple_GET_ITEM(read, 0);
    const nb::object owner =
        PyWeakref_CheckRef(holder) ? Referent(holder) : nb::borrow(holder);
    const nb::object value =
        owner ? Stored(owner.ptr(), PyTuple_GET_ITEM(read, 1)) : nb::object();
    bytes_.push_back(value ? '.' : '-');
    if (value) AddFixed(value.ptr());
  }
}

void CallKey::AddItems(char tag, PyObject* sequence) {
  bytes_.push_back(tag);
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence); ++i) {
    Add(PySequence_Fast_GET_ITEM(sequence, i));
  }
  bytes_.push_back(')');
}

}  // namespace tfn::python

// Splits a call's arguments into tensors and the bytes that say all else.

#ifndef FRONTENDS_PYTHON_NATIVE_CALL_KEY_H_
#define FRONTENDS_PYTHON_NATIVE_CALL_KEY_H_

#include <string_view>

#include "absl/container/inlined_vector.h"
#include "core/trace/concrete_function.h"
#include "frontends/python/native/binding.h"
#include "frontends/python/native/tensor_object.h"

namespace tfn::python {

// Tensors come in the order of `_arguments.leaves`. The functions throw.
class CallKey {
 public:
  void Add(PyObject* object) {
    if (Py_IS_TYPE(object, tensor_type)) [[likely]] {
      AddTensor(nb::borrow(object));
    } else {
      AddOther(object);
    }
  }
  void AddKeyword(PyObject* name, PyObject* object);
  // Adds what the attributes in `reads` hold now. It is a tuple of pairs: an
  // object or a weak reference to it, and a name.
  void AddReads(PyObject* reads);

  // Whether anything counts by identity, and so may have attributes that do.
  bool has_objects() const { return has_objects_; }
  std::string_view structure() const { return {bytes_.data(), bytes_.size()}; }
  ValueRefs tensors() const { return tensors_; }

 private:
  void AddTensor(nb::object tensor) {
    if (is_fixed_) [[unlikely]] {
      return AddObject(tensor.ptr());
    }
    bytes_.push_back('T');
    tensors_.push_back(&HeldBy(tensor.ptr()));
    held_.push_back(std::move(tensor));
  }
  void AddOther(PyObject* object);
  void AddContainer(PyObject* object);
  void AddObject(PyObject* object);
  // As Add, for what is fixed in a trace, such as the keys of a dict. In it, a
  // tensor counts by identity, and an array by its contents.
  void AddFixed(PyObject* object);
  void AddItems(char tag, PyObject* sequence);
  void AddBytes(char tag, std::string_view bytes);
  template <typename T>
  void AddWord(char tag, T word);

  absl::InlinedVector<char, 96> bytes_;
  absl::InlinedVector<const Value*, 8> tensors_;
  // Another thread may empty a list while the call runs.
  absl::InlinedVector<nb::object, 8> held_;
  bool is_fixed_ = false;
  bool has_objects_ = false;
};

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_CALL_KEY_H_

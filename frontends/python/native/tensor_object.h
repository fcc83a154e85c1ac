// The layout of tf.Tensor and tf.Variable, for the paths that must be fast.

#ifndef FRONTENDS_PYTHON_NATIVE_TENSOR_OBJECT_H_
#define FRONTENDS_PYTHON_NATIVE_TENSOR_OBJECT_H_

#include "frontends/python/native/binding.h"

namespace tfn::python {

struct TensorObject {
  PyObject head;
  PyObject* weak_references;
  Value value;  // A variable's is its handle.
};

extern PyTypeObject* tensor_type;

inline Value& HeldBy(PyObject* object) {
  return reinterpret_cast<TensorObject*>(object)->value;
}

// The elements of a tensor or variable, on the host. For a symbolic tensor it
// throws an error that tells of `use`: see refuse_symbolic in _tensor.py.
Tensor HostTensor(PyObject* self, const char* use);

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_TENSOR_OBJECT_H_

// Numbers, strings, arrays and nested sequences of them, as host tensors.

#ifndef FRONTENDS_PYTHON_NATIVE_LITERAL_H_
#define FRONTENDS_PYTHON_NATIVE_LITERAL_H_

#include "core/tensor/tensor.h"
#include "frontends/python/native/binding.h"

namespace tfn::python {

// `dtype` and `hint` are as for ToValue. Returns null if a sequence holds a
// tensor or a variable. Throws.
Tensor ReadLiteral(PyObject* object, DType dtype = DType::kInvalid,
                   DType hint = DType::kInvalid);

// Throws if a sequence inside so many others has no place in a tensor, as when
// it holds itself.
void CheckNesting(size_t depth);

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_LITERAL_H_

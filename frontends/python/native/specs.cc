// Dtypes, shapes and specs between Python and the core. See binding.h.

#include <array>

#include "frontends/python/native/binding.h"

namespace tfn::python {
namespace {

// By number, those that FromDType has given.
std::array<PyObject*, 8 * sizeof(DTypeSet)> dtype_objects = {};

nb::object NewShape(const PartialShape& shape) {
  static LazyAttr make("_values.shape", "trusted_shape");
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

DType ToDType(nb::handle object) {
  static LazyAttr number_of("_values.dtypes", "number_of");
  for (size_t i = 0; i < dtype_objects.size(); ++i) {
    if (dtype_objects[i] == object.ptr()) return static_cast<DType>(i);
  }
  const auto dtype = static_cast<DType>(nb::cast<int>((*number_of)(object)));
  FromDType(dtype);  // So that its object is found above from now on.
  return dtype;
}

PartialShape ToShape(nb::handle object) {
  static LazyAttr shape_class("_values.shape", "TensorShape");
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
  const nb::object tag = nb::getattr(object, "_object", nb::none());
  return {ToDType(object.attr("dtype")), ToShape(object.attr("shape")),
          inner.is_none() ? DType::kInvalid : ToDType(inner),
          tag.is_none() ? nullptr
                        : static_cast<const Tensor::Object::Tag*>(
                              nb::cast<nb::capsule>(tag).data())};
}

nb::object FromDType(DType dtype) {
  static LazyAttr by_number("_values.dtypes", "BY_NUMBER");
  if (dtype == DType::kInvalid) return nb::none();
  PyObject*& entry = dtype_objects[static_cast<int>(dtype)];
  if (entry == nullptr) {
    entry = nb::object((*by_number)[nb::int_(static_cast<int>(dtype))])
                .release()
                .ptr();
  }
  return nb::borrow(entry);
}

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
  static LazyAttr spec_class("_values.shape", "TensorSpec");
  nb::object result =
      (*spec_class)(FromShape(spec.shape), FromDType(spec.dtype));
  if (spec.is_handle()) result.attr("_inner") = FromDType(spec.inner);
  if (spec.object != nullptr) result.attr("_object") = nb::capsule(spec.object);
  return result;
}

}  // namespace tfn::python

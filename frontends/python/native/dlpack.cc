// Tensors to and from the capsules of DLPack, versioned and legacy.
// tracefn/_values/dlpack.py decides when bytes may be shared.

#include <dlpack/dlpack.h>

#include <cstring>
#include <memory>
#include <type_traits>

#include "absl/cleanup/cleanup.h"
#include "frontends/python/native/module.h"
#include "frontends/python/native/numpy.h"
#include "frontends/python/native/tensor_object.h"

namespace tfn::python {
namespace {

template <typename Managed>
constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;

// A consumer renames the capsule when it takes over the call of the deleter.
template <typename Managed>
constexpr const char* kName =
    kIsVersioned<Managed> ? "dltensor_versioned" : "dltensor";
template <typename Managed>
constexpr const char* kUsedName =
    kIsVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

template <typename... Parts>
[[noreturn]] void RaiseBufferError(const Parts&... parts) {
  PyErr_SetString(PyExc_BufferError, absl::StrCat(parts...).c_str());
  nb::raise_python_error();
}

// Of a plain dtype.
DLDataType TypeOf(DType dtype) {
  const DLDataTypeCode code = dtype == DType::kBFloat16 ? kDLBfloat
                              : IsFloat(dtype)          ? kDLFloat
                              : IsComplex(dtype)        ? kDLComplex
                              : IsIn(dtype, kSigned)    ? kDLInt
                              : IsIn(dtype, kUnsigned)  ? kDLUInt
                                                        : kDLBool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * SizeOf(dtype)),
          1};
}

DType DTypeOf(DLDataType type) {
  for (const DType dtype : AllDTypes()) {
    if (IsPlain(dtype) && TypeOf(dtype).code == type.code &&
        TypeOf(dtype).bits == type.bits && type.lanes == 1) {
      return dtype;
    }
  }
  RaiseBufferError("tracefn has no dtype for DLPack's type code ",
                   int{type.code}, " with ", int{type.bits}, " bits and ",
                   type.lanes, type.lanes == 1 ? " lane" : " lanes");
}

// What a capsule of ours keeps alive. Its deleter may run on any thread and
// after Python has ended, so it holds no Python object.
template <typename Managed>
struct Export {
  static void Delete(Managed* managed) {
    delete static_cast<Export*>(managed->manager_ctx);
  }

  Tensor tensor;
  Dims shape;
  Dims strides;
  Managed managed = {};
};

template <typename Managed>
void DropCapsule(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kName<Managed>) == 0) return;
  Export<Managed>::Delete(
      static_cast<Managed*>(PyCapsule_GetPointer(capsule, kName<Managed>)));
}

template <typename Managed>
nb::object NewCapsule(const Tensor& tensor, uint64_t flags) {
  auto held = std::make_unique<Export<Managed>>(
      Export<Managed>{tensor, tensor.shape(), tensor.shape()});
  int64_t stride = 1;
  for (int64_t axis = tensor.rank() - 1; axis >= 0; --axis) {
    held->strides[axis] = stride;
    stride *= held->shape[axis];
  }
  Managed& managed = held->managed;
  managed.manager_ctx = held.get();
  managed.deleter = Export<Managed>::Delete;
  managed.dl_tensor = {
      .data = tensor.bytes() == 0 ? nullptr : held->tensor.mutable_raw(),
      .device = {kDLCPU, 0},
      .ndim = static_cast<int32_t>(tensor.rank()),
      .dtype = TypeOf(tensor.dtype()),
      .shape = held->shape.data(),
      .strides = held->strides.data(),
  };
  if constexpr (kIsVersioned<Managed>) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = flags;
  }
  nb::object capsule =
      Own(PyCapsule_New(&managed, kName<Managed>, DropCapsule<Managed>));
  std::ignore = held.release();
  return capsule;
}

// A legacy capsule cannot say that it is read-only, and so is always a copy.
// `copy` is as in the array API: None allows one.
nb::object ToCapsule(nb::handle object, bool versioned, nb::handle copy) {
  if (versioned && copy.ptr() != Py_True) {
    if (const Tensor lent = Lend(object.ptr())) {
      return NewCapsule<DLManagedTensorVersioned>(
          lent, DLPACK_FLAG_BITMASK_READ_ONLY);
    }
  }
  const Tensor tensor = HostCopy(object.ptr(), "dlpack");
  if (!IsPlain(tensor.dtype())) {
    RaiseBufferError("DLPack cannot hold a ", tensor.dtype(), " tensor");
  }
  if (copy.ptr() == Py_False) {
    RaiseBufferError(
        "the export needs a copy, since the elements are on a device, or are "
        "also those of a variable, a function or another tensor");
  }
  return versioned ? NewCapsule<DLManagedTensorVersioned>(
                         tensor, DLPACK_FLAG_BITMASK_IS_COPIED)
                   : NewCapsule<DLManagedTensor>(tensor, 0);
}

// Whoever else has these bytes may write to them, whatever the flags say.
Tensor CopyOf(const DLTensor& source) {
  const DLDeviceType device = source.device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost) {
    RaiseBufferError("the tensor is on a device of DLPack's type ", int{device},
                     ". Move it to the CPU first.");
  }
  const DType dtype = DTypeOf(source.dtype);
  if (source.ndim < 0 || source.ndim > kMaxRank) {
    RaiseBufferError("a tensor has from 0 to ", kMaxRank, " axes, not ",
                     source.ndim);
  }
  if (source.ndim > 0 && source.shape == nullptr) {
    RaiseBufferError("the DLPack tensor has axes, but no shape");
  }
  const DimsView shape(source.shape, source.ndim);
  if (const absl::Status status = CheckShape(shape); !status.ok()) {
    RaiseBufferError(status.message());
  }
  if (NumElements(shape) == 0) return Take(Tensor::Allocate(dtype, shape));
  if (source.data == nullptr) {
    RaiseBufferError("the DLPack tensor has elements, but no data");
  }
  // Before version 1.2, a dense tensor may have no strides.
  const DimsView strides(source.strides,
                         source.strides == nullptr ? 0 : source.ndim);
  return CopyFromMemory(
      dtype, shape, strides,
      static_cast<const char*>(source.data) + source.byte_offset);
}

// A capsule that is refused for its contents stays with its owner, unused.
template <typename Managed>
Tensor Consume(PyObject* capsule) {
  auto* const managed =
      static_cast<Managed*>(PyCapsule_GetPointer(capsule, kName<Managed>));
  const auto free = [managed] {
    if (managed->deleter != nullptr) managed->deleter(managed);
  };
  // Named first, as another thread may run while the elements are copied.
  PyCapsule_SetName(capsule, kUsedName<Managed>);
  if constexpr (kIsVersioned<Managed>) {
    if (const DLPackVersion version = managed->version;
        version.major != DLPACK_MAJOR_VERSION) {
      free();
      RaiseBufferError("the capsule is of DLPack ", version.major, ".",
                       version.minor, ", and tracefn reads version ",
                       DLPACK_MAJOR_VERSION);
    }
  }
  absl::Cleanup give_back = [&] { PyCapsule_SetName(capsule, kName<Managed>); };
  Tensor tensor = CopyOf(managed->dl_tensor);
  std::move(give_back).Cancel();
  free();
  return tensor;
}

nb::object FromCapsule(nb::handle object) {
  PyObject* const capsule = object.ptr();
  const auto is_named = [&](const char* name) {
    return PyCapsule_IsValid(capsule, name) != 0;
  };
  if (is_named(kName<DLManagedTensorVersioned>)) {
    return Wrap(Constant(Consume<DLManagedTensorVersioned>(capsule)));
  }
  if (is_named(kName<DLManagedTensor>)) {
    return Wrap(Constant(Consume<DLManagedTensor>(capsule)));
  }
  if (is_named(kUsedName<DLManagedTensorVersioned>) ||
      is_named(kUsedName<DLManagedTensor>)) {
    Raise(ValueError(
        "this DLPack capsule has been consumed, which can be done only once"));
  }
  Raise(TypeError(
      "expected a DLPack capsule or an object with `__dlpack__`, but got a ",
      Py_TYPE(capsule)->tp_name));
}

}  // namespace

void BindDLPack(nb::module_& module) {
  module.attr("DLPACK_VERSION") =
      nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
  module.def("to_capsule", ToCapsule, nb::arg(), nb::arg(), nb::arg().none());
  module.def("from_capsule", FromCapsule, nb::arg().none());
}

}  // namespace tfn::python

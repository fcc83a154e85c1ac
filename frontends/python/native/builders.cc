#include "frontends/python/native/builders.h"

#include <Python.h>
#include <nanobind/stl/string_view.h>
#include <structmember.h>

#include <cstddef>
#include <optional>
#include <string>

#include "absl/container/fixed_array.h"
#include "core/trace/trace.h"
#include "frontends/python/native/convert.h"
#include "frontends/python/native/module.h"
#include "frontends/python/native/numpy.h"
#include "frontends/python/native/scopes.h"

namespace tfn::python {
namespace {

using Kind = Builder::Kind;

std::optional<int64_t> SmallInt(PyObject* object) {
  if (!PyLong_CheckExact(object)) return std::nullopt;
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0 ? std::optional(number) : std::nullopt;
}

std::optional<Dims> SmallInts(PyObject* object) {
  if (!PyList_Check(object) && !PyTuple_Check(object)) return std::nullopt;
  Dims numbers;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
    const auto number = SmallInt(PySequence_Fast_GET_ITEM(object, i));
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

int64_t ToInt(nb::handle object) {
  const int64_t number = PyLong_AsLongLong(object.ptr());
  if (number == -1 && PyErr_Occurred()) nb::raise_python_error();
  return number;
}

// The dtype that operands which are not tensors should take: that of the first
// tensor, or else of the first array.
DType OperandDType(const Builder& builder, PyObject* const* arguments) {
  DType of_array = DType::kInvalid;
  for (size_t i = 0; i < builder.parameters.size(); ++i) {
    const Kind kind = builder.parameters[i].kind;
    if (kind != Kind::kOperand && kind != Kind::kOperands) continue;
    const DType dtype = FirstTensorDType(arguments[i]);
    if (dtype != DType::kInvalid) return dtype;
    if (of_array == DType::kInvalid && IsArray(arguments[i])) {
      of_array = DTypeOfNumPy(arguments[i]);
    }
  }
  return of_array;
}

// Python's own numbers stay bare, for the builder to give them a dtype.
bool ReadBare(PyObject* object, BuilderArg& out) {
  if (PyFloat_CheckExact(object)) {
    out.emplace<double>(PyFloat_AS_DOUBLE(object));
  } else if (const auto number = SmallInt(object)) {
    out.emplace<int64_t>(*number);
  } else {
    return false;
  }
  return true;
}

// Returns false unless the object is a list or a tuple of nothing but tensors.
bool ReadTensors(PyObject* object, Values& values) {
  if (!PyList_Check(object) && !PyTuple_Check(object)) return false;
  values.reserve(PySequence_Fast_GET_SIZE(object));
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
    const Value* const value = AsValue(PySequence_Fast_GET_ITEM(object, i));
    if (value == nullptr) return false;
    values.push_back(*value);
  }
  return true;
}

Values ReadOperands(PyObject* object, DType hint) {
  const nb::object items = Own(PySequence_Tuple(object));
  for (nb::handle item : items) {
    if (hint == DType::kInvalid && IsArray(item.ptr()))
      hint = DTypeOfNumPy(item.ptr());
  }
  Values values;
  for (nb::handle item : items) {
    values.push_back(Convert(item.ptr(), DType::kInvalid, hint));
    if (hint == DType::kInvalid) hint = values.back().dtype();
  }
  return values;
}

void ReadArgument(const Builder& builder, PyObject* const* arguments, size_t i,
                  BuilderArg& out) {
  PyObject* const object = arguments[i];
  const nb::handle handle = object;
  if (object == Py_None && builder.parameters[i].optional) return;
  switch (builder.parameters[i].kind) {
    case Kind::kOperand:
      if (const Value* value = AsValue(object)) {
        out.emplace<Value>(*value);
      } else if (!ReadBare(object, out)) {
        out =
            Convert(object, DType::kInvalid, OperandDType(builder, arguments));
      }
      return;
    case Kind::kAux:
      if (const Value* value = AsValue(object)) {
        out.emplace<Value>(*value);
      } else if (std::optional<Dims> numbers = SmallInts(object)) {
        out = *std::move(numbers);
      } else if (!ReadBare(object, out)) {
        out = Convert(object);
      }
      return;
    case Kind::kOperands:
      if (!ReadTensors(object, out.emplace<Values>())) {
        out = ReadOperands(object, OperandDType(builder, arguments));
      }
      return;
    case Kind::kBool:
      out.emplace<bool>(nb::bool_(handle));
      return;
    case Kind::kInt:
      out.emplace<int64_t>(ToInt(handle));
      return;
    case Kind::kFloat:
      out.emplace<double>(static_cast<double>(nb::float_(handle)));
      return;
    case Kind::kString:
      if (!PyUnicode_Check(object)) {
        Raise(TypeError(builder.name, ": expected a string, but got ",
                        nb::repr(handle).c_str()));
      }
      out.emplace<std::string>(nb::cast<std::string_view>(handle));
      return;
    case Kind::kInts: {
      Dims& numbers = out.emplace<Dims>();
      if (!PySequence_Check(object)) return numbers.push_back(ToInt(handle));
      for (nb::handle item : handle) numbers.push_back(ToInt(item));
      return;
    }
    case Kind::kDType:
      out = ToDType(handle);
      return;
    case Kind::kShape:
      out = ToShape(handle);
      return;
  }
}

nb::object Run(const Builder& builder, absl::Span<BuilderArg> prepared) {
  if (builder.one) return Wrap(builder.one(prepared));
  return WrapAll(Take(builder.many(prepared)));
}

struct BuilderObject {
  PyObject head;
  vectorcallfunc call;
  const Builder* builder;
};
PyTypeObject* builder_type = nullptr;

PyObject* CallObject(PyObject* self, PyObject* const* arguments, size_t nargsf,
                     PyObject* keywords) {
  return Entry([&] {
    const Builder& builder = *reinterpret_cast<BuilderObject*>(self)->builder;
    const size_t given = PyVectorcall_NARGS(nargsf);
    const size_t count = builder.parameters.size();
    if (keywords != nullptr || (given != count && given != count + 1)) {
      Raise(TypeError(builder.name, " takes ", count,
                      " positional arguments and a name, but got ", given));
    }
    return CallBuilder(builder, arguments,
                       given > count ? arguments[count] : Py_None);
  });
}

}  // namespace

nb::object CallBuilder(const Builder& builder, PyObject* const* arguments,
                       PyObject* name) {
  absl::FixedArray<BuilderArg, 12> converted(builder.parameters.size());
  for (size_t i = 0; i < converted.size(); ++i) {
    ReadArgument(builder, arguments, i, converted[i]);
  }
  const auto prepared = absl::MakeSpan(converted);
  if (Trace::Current() == nullptr ||
      (name == Py_None && NamePrefix().empty())) {
    if (builder.one) return Wrap(builder.Call(prepared));
    return WrapAll(Take(builder.CallMany(prepared)));
  }
  // The constants for bare arguments are made first, so as not to get the name.
  Check(builder.Prepare(prepared));
  const std::string full_name = absl::StrCat(
      NamePrefix(), name == Py_None
                        ? builder.name
                        : nb::cast<std::string_view>(nb::handle(name)));
  const OriginScope origin(OriginScope::CurrentSource(), full_name);
  return Run(builder, prepared);
}

void BindBuilders(nb::module_& module) {
  static PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET,
                                   offsetof(BuilderObject, call), READONLY},
                                  {}};
  builder_type = AddType(
      module, "tracefn._core.Builder", sizeof(BuilderObject),
      Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION,
      {Slot(Py_tp_call, PyVectorcall_Call), Slot(Py_tp_members, members)});

  module.def("builder", [](std::string_view name) {
    const Builder* builder = FindBuilder(name);
    if (builder == nullptr)
      Raise(ValueError("there is no builder `", name, "`"));
    nb::object result = Own(PyType_GenericAlloc(builder_type, 0));
    auto* object = reinterpret_cast<BuilderObject*>(result.ptr());
    object->call = CallObject;
    object->builder = builder;
    return result;
  });
  module.def("builder_names", [] {
    nb::list names;
    for (const Builder* builder : AllBuilders())
      names.append(Text(builder->name));
    return names;
  });
}

}  // namespace tfn::python

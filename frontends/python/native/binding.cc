#include "frontends/python/native/binding.h"

namespace tfn::python {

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

}  // namespace tfn::python

// Devices, plugins, threads, and what the core needs from the interpreter.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <optional>
#include <string>
#include <vector>

#include "core/ops/effects.h"
#include "core/runtime/devices.h"
#include "core/threads/long_work.h"
#include "core/trace/trace.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

std::string& PackageFolder() {
  static auto* const folder = new std::string;
  return *folder;
}

// The innermost frame that is not the package's own.
SourceLine FindSource() {
  if (!HoldsGil()) return {};
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (frame) {
    auto* const fields = reinterpret_cast<PyFrameObject*>(frame.ptr());
    PyCodeObject* const code = PyFrame_GetCode(fields);
    const nb::object held = nb::steal(reinterpret_cast<PyObject*>(code));
    const char* const name = PyUnicode_AsUTF8(code->co_filename);
    if (name == nullptr) {
      PyErr_Clear();
      return {};
    }
    const std::string_view file = name;
    if (!file.starts_with(PackageFolder()) || file.ends_with("_test.py")) {
      return SourceLine::Interned(file, PyFrame_GetLineNumber(fields));
    }
    frame = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(fields)));
  }
  return {};
}

nb::list NamesOf(const std::vector<const Device*>& devices) {
  nb::list names;
  for (const Device* device : devices) names.append(Text(device->name()));
  return names;
}

// The description, the limits and the counters.
nb::tuple FiguresOf(std::string_view name) {
  const Device* const device = Take(FindDevice(name));
  nb::dict limits;
  nb::dict counters;
  for (const Figure& figure : device->Figures()) {
    (figure.is_counter ? counters : limits)[Text(figure.name)] = figure.value;
  }
  return nb::make_tuple(Text(device->description()), limits, counters);
}

}  // namespace

void BindRuntime(nb::module_& module) {
  LongWork::SetHooks({ReleaseGil, RestoreGil});
  ServeInterrupts();
  OriginScope::SetSourceHook(FindSource);

  module.def("set_package_folder",
             [](nb::bytes folder) { PackageFolder() = View(folder); });
  module.def("source_line", [] {
    const SourceLine source = FindSource();
    return nb::make_tuple(source.file != nullptr ? source.file : "<unknown>",
                          source.line);
  });
  module.def("load_plugin", [](nb::bytes path) {
    return NamesOf(Take(LoadPlugin(View(path))));
  });
  module.def("list_devices", [] { return NamesOf(ListDevices()); });
  module.def("device_figures", FiguresOf);
  module.def("set_thread_count",
             [](int count) { Check(SetThreadCount(count)); });
  module.def("set_random_seed", SetRandomSeed, nb::arg("seed").none());
}

}  // namespace tfn::python

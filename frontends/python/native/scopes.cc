#include "frontends/python/native/scopes.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <memory>
#include <vector>

#include "core/runtime/devices.h"
#include "core/runtime/runner/device_scope.h"
#include "core/trace/trace.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

struct OpenScope {
  uint64_t id;
  std::shared_ptr<void> scope;
};

uint64_t next_id = 0;  // Guarded by the GIL.
thread_local std::vector<OpenScope> open_scopes;
thread_local std::string name_prefix;

template <typename Scope, typename Argument>
uint64_t Open(Argument argument) {
  return KeepOpen(std::make_shared<Scope>(argument));
}

void CloseFrom(uint64_t id) {
  while (!open_scopes.empty() && open_scopes.back().id >= id) {
    open_scopes.pop_back();
  }
}

}  // namespace

const std::string& NamePrefix() { return name_prefix; }

uint64_t KeepOpen(std::shared_ptr<void> scope) {
  open_scopes.push_back({next_id, std::move(scope)});
  return next_id++;
}

void CloseScope(uint64_t id) {
  for (const OpenScope& open : open_scopes) {
    if (open.id == id) return CloseFrom(id);
  }
}

ScopeFence::ScopeFence()
    : first_(next_id), outer_prefix_(std::exchange(name_prefix, "")) {}

ScopeFence::~ScopeFence() {
  CloseFrom(first_);
  name_prefix = std::move(outer_prefix_);
}

void BindScopes(nb::module_& module) {
  module.def("is_tracing", [] { return Trace::Current() != nullptr; });
  module.def("open_eager_scope",
             [] { return Open<Trace::Scope, Trace*>(nullptr); });
  module.def("open_device_scope", [](std::string_view name) {
    return Open<DeviceScope>(name.empty() ? nullptr : Take(FindDevice(name)));
  });
  module.def("close_scope", &CloseScope);
  module.def("name_prefix", [] { return name_prefix; });
  module.def("set_name_prefix",
             [](std::string_view text) { name_prefix = text; });
}

}  // namespace tfn::python

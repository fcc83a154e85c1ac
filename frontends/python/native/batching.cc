// The core's vectorized map.

#include <string>
#include <vector>

#include "core/batching/vectorized_map.h"
#include "frontends/python/native/module.h"
#include "frontends/python/native/scopes.h"

namespace tfn::python {
namespace {

// `body` takes and returns lists of tensors. Returns the results, and the texts
// about what runs for one row at a time.
nb::tuple MapRows(nb::handle body, nb::handle elements, bool may_loop) {
  const auto run = [&](ValueSpan row) {
    const Gil gil;
    const ScopeFence fence;
    return Guarded([&]() -> absl::StatusOr<Values> {
      return ToValues(body(WrapAll(row)));
    });
  };
  std::vector<std::string> loops;
  const Values results =
      Take(VectorizedMap(run, ToValues(elements), {may_loop, &loops}));
  nb::list texts;
  for (const std::string& loop : loops) texts.append(Text(loop));
  return nb::make_tuple(WrapAll(results), texts);
}

}  // namespace

void BindBatching(nb::module_& module) {
  module.def("vectorized_map", MapRows);
}

}  // namespace tfn::python

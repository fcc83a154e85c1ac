// The profiler, for tracefn.profiler.

#include "core/runtime/inspect/profiler.h"

#include <nanobind/stl/unique_ptr.h>

#include <string>
#include <utility>
#include <vector>

#include "core/files/file.h"
#include "core/runtime/inspect/profile_report.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

// Each has the fields of an Event: a tuple of those that are text, then the
// numbers.
nb::list EventsOf(const Profiler& profiler) {
  const Profile profile = profiler.Snapshot();
  std::vector<nb::tuple> texts;
  texts.reserve(profile.items.size());
  for (const Profile::Item& item : profile.items) {
    texts.push_back(
        nb::make_tuple(Text(NameOf(item.work)), Text(item.name),
                       Text(item.device), Text(item.origin.source.ToString()),
                       Text(item.origin.op), Text(item.origin.name)));
  }
  nb::list events;
  for (const size_t i : profile.InOrder()) {
    const Profile::Event& event = profile.events[i];
    events.append(nb::make_tuple(texts[event.item], event.thread,
                                 event.start_ns, event.duration_ns));
  }
  return events;
}

void Mark(const Stopwatch& stopwatch, const nb::bytes& name,
          const nb::dict& metadata) {
  Profile::Metadata copy;
  for (const auto [key, value] : metadata) {
    copy.emplace(View(nb::cast<nb::bytes>(key)),
                 View(nb::cast<nb::bytes>(value)));
  }
  stopwatch.Report({Work::kMark, View(name)}, std::move(copy));
}

}  // namespace

void BindProfiler(nb::module_& module) {
  module.def("start_profiler", [](bool time_kernels, int64_t delay_ns) {
    return Take(Profiler::Start({time_kernels, delay_ns}));
  });
  nb::class_<Profiler>(module, "Profiler")
      .def("stop", &Profiler::Stop)
      .def("events", EventsOf)
      .def("table",
           [](const Profiler& self, size_t rows) {
             return Text(ProfileTable(self.Snapshot(), rows));
           })
      .def("save", [](const Profiler& self, const nb::bytes& path) {
        Check(
            WriteFileAtomically(View(path), ProfileTimeline(self.Snapshot())));
      });
  nb::class_<Stopwatch>(module, "Stopwatch")
      .def(nb::init<>())
      .def("mark", Mark);
}

}  // namespace tfn::python

#include "tracefn/profiler.h"

#include "core/files/file.h"
#include "core/runtime/inspect/profile_report.h"
#include "core/runtime/inspect/profiler.h"
#include "frontends/cpp/bridge.h"

namespace tracefn::profiler {

Profile::Profile(const ProfilerOptions& options)
    : core_(internal::Take(tfn::Profiler::Start(
          {.time_kernels = options.device_tracer_level > 0}))) {}
Profile::~Profile() = default;

void Profile::stop() { core_->Stop(); }

std::vector<Event> Profile::events() const {
  const tfn::Profile profile = core_->Snapshot();
  std::vector<Event> events;
  events.reserve(profile.events.size());
  for (const size_t i : profile.InOrder()) {
    const tfn::Profile::Event& event = profile.events[i];
    const tfn::Profile::Item& item = profile.items[event.item];
    events.push_back({std::string(tfn::NameOf(item.work)), item.name,
                      item.device, item.origin.source.ToString(),
                      std::string(item.origin.op), item.origin.name,
                      event.thread, event.start_ns, event.duration_ns});
  }
  return events;
}

std::string Profile::table(size_t rows) const {
  return tfn::ProfileTable(core_->Snapshot(), rows);
}

void Profile::save(std::string_view path) const {
  internal::Check(
      tfn::WriteFileAtomically(path, tfn::ProfileTimeline(core_->Snapshot())));
}

struct Trace::State {
  std::string name;
  tfn::Profile::Metadata metadata;
  tfn::Stopwatch stopwatch = {};
};

Trace::Trace(std::string_view name,
             const std::map<std::string, std::string>& metadata) {
  if (!tfn::Profiler::IsRunning()) return;
  state_ = std::make_unique<State>(State{std::string(name), metadata});
}

Trace::~Trace() {
  if (state_ == nullptr) return;
  state_->stopwatch.Report({tfn::Work::kMark, state_->name},
                           std::move(state_->metadata));
}

}  // namespace tracefn::profiler

#include <unistd.h>

#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/runtime/inspect/json.h"
#include "core/runtime/inspect/profile_report.h"

namespace tfn {
namespace {

// The events of one track must nest, or viewers drop some. Those of a thread
// do, except for marks that end out of order, and kernels that a device
// overlaps.
class Tracks {
 public:
  // Takes events in order, and gives the "tid" of each.
  int64_t Place(const Profile::Event& event) {
    const int64_t end = event.start_ns + event.duration_ns;
    std::vector<Track>& tracks = threads_[event.thread];
    for (Track& track : tracks) {
      std::vector<int64_t>& ends = track.ends;
      while (!ends.empty() && ends.back() <= event.start_ns) ends.pop_back();
      if (!ends.empty() && ends.back() < end) continue;
      ends.push_back(end);
      return track.id;
    }
    tracks.push_back({tracks.empty() ? event.thread : spare_id_++, {end}});
    return tracks.back().id;
  }

  void AppendNames(int process, std::string& out) const {
    for (const auto& [thread, tracks] : threads_) {
      for (const Track& track : tracks) {
        absl::StrAppendFormat(
            &out,
            ",\n"
            R"({"ph": "M", "name": "thread_name", "pid": %d, "tid": %d, )"
            R"("args": {"name": "%s"}})",
            process, track.id,
            track.id != thread  ? absl::StrCat("beside ", thread)
            : thread == process ? "main"
                                : "thread");
      }
    }
  }

 private:
  struct Track {
    int64_t id;
    std::vector<int64_t> ends;  // Of its open events, the innermost last.
  };

  std::map<int32_t, std::vector<Track>> threads_;
  int64_t spare_id_ = 1 << 22;  // Linux has no thread with such a number.
};

// The members of an event that follow from its item.
std::string Members(const Profile::Item& item, Profile::Metadata arguments) {
  arguments.insert({{"device", item.device},
                    {"source", item.origin.source.ToString()},
                    {"op", std::string(item.origin.op)},
                    {"node", item.origin.name}});
  json::Members members;
  for (const auto& [name, value] : arguments) {
    if (!value.empty()) members.emplace_back(name, json::String(value));
  }
  const bool needs_verb =
      item.work == Work::kCompile || item.work == Work::kTrace;
  return absl::StrFormat(
      R"("cat": "%s", "name": %s, "args": %s)", NameOf(item.work),
      json::String(needs_verb ? absl::StrCat(NameOf(item.work), " ", item.name)
                              : item.name),
      json::Object(members));
}

std::string Microseconds(int64_t ns) {
  return absl::StrFormat("%d.%03d", ns / 1000, ns % 1000);
}

}  // namespace

std::string ProfileTimeline(const Profile& profile) {
  std::vector<std::string> members;
  members.reserve(profile.items.size());
  for (const Profile::Item& item : profile.items) {
    members.push_back(Members(item, {}));
  }
  const int process = getpid();
  std::string out = absl::StrFormat(
      R"({"displayTimeUnit": "ns", "otherData": {"dropped_events": %d}, )"
      "\"traceEvents\": [\n"
      R"({"ph": "M", "name": "process_name", "pid": %d, )"
      R"("args": {"name": "tracefn"}})",
      profile.dropped, process);
  Tracks tracks;
  for (const size_t i : profile.InOrder()) {
    const Profile::Event& event = profile.events[i];
    const auto metadata = profile.metadata.find(i);
    absl::StrAppendFormat(
        &out,
        ",\n"
        R"({"ph": "X", "pid": %d, "tid": %d, "ts": %s, "dur": %s, %s})",
        process, tracks.Place(event), Microseconds(event.start_ns),
        Microseconds(event.duration_ns),
        metadata == profile.metadata.end()
            ? members[event.item]
            : Members(profile.items[event.item], metadata->second));
  }
  tracks.AppendNames(process, out);
  out += "\n]}\n";
  return out;
}

}  // namespace tfn

// Where the time goes.

#ifndef TRACEFN_PROFILER_H_
#define TRACEFN_PROFILER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tfn {
class Profiler;
}  // namespace tfn

namespace tracefn::profiler {

struct Event {
  // "call", "kernel", "host", "callback", "copy", "compile", "trace" or "mark".
  std::string kind;
  std::string name;
  // Each of these four may be empty.
  std::string device;  // "/device:CPU:0".
  std::string source;  // "model.cc:31".
  std::string op;      // "MatMul".
  std::string node;    // The op's own name.
  int64_t thread = 0;
  int64_t start_ns = 0;  // From the start of the profile.
  int64_t duration_ns = 0;
};

struct ProfilerOptions {
  // With 0, each run on a device is one event, and goes at full speed.
  int device_tracer_level = 1;
};

// Records the work of all threads, until it is stopped or destroyed. Only one
// runs at a time: a second throws kAlreadyExists. Thread-safe.
class Profile {
 public:
  explicit Profile(const ProfilerOptions& options = {});
  ~Profile();

  void stop();

  // These tell of what has ended so far.
  std::vector<Event> events() const;  // By their starts.
  // The time by kernel and by source line: the `rows` dearest of each.
  std::string table(size_t rows = 20) const;
  // Writes a timeline that Perfetto opens, as Chrome's trace-event JSON.
  void save(std::string_view path) const;

 private:
  std::unique_ptr<tfn::Profiler> core_;
};

// Marks its own lifetime in the profile that is running, if there is one.
class Trace {
 public:
  explicit Trace(std::string_view name,
                 const std::map<std::string, std::string>& metadata = {});
  ~Trace();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tracefn::profiler

#endif  // TRACEFN_PROFILER_H_

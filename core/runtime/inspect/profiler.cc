#include "core/runtime/inspect/profiler.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <mutex>
#include <numeric>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "core/threads/mutex.h"

namespace tfn {

struct ProfileSpan::Open {
  Activity activity;
  Open* outer;
  int64_t inner_ns = 0;
  Stopwatch stopwatch = {};
};

namespace {

// Guards the state of all profilers.
constinit Mutex mutex;
constinit std::atomic<bool> time_kernels = false;
constinit thread_local ProfileSpan::Open* innermost = nullptr;

int64_t Now() {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

int32_t ThisThread() {
  thread_local const auto id = static_cast<int32_t>(syscall(SYS_gettid));
  return id;
}

SourceLine SourceOf(const Activity& activity) {
  const Origin* const origin = activity.origin;
  const SourceLine own = origin != nullptr ? origin->source : activity.source;
  return own.file != nullptr || innermost == nullptr
             ? own
             : innermost->activity.source;
}

}  // namespace

std::string_view NameOf(Work work) {
  constexpr std::string_view kNames[] = {"call", "kernel",  "host",  "callback",
                                         "copy", "compile", "trace", "mark"};
  return kNames[static_cast<size_t>(work)];
}

std::vector<size_t> Profile::InOrder() const {
  std::vector<size_t> order(events.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) {
    return std::pair(events[i].start_ns, -events[i].duration_ns);
  });
  return order;
}

struct Profiler::State {
  // The work, name, device, op, node, file and line.
  using Key = std::tuple<Work, std::string_view, std::string_view,
                         std::string_view, std::string_view, uintptr_t, int>;

  static Key KeyOf(const Activity& activity, const Origin& origin,
                   SourceLine source) {
    return {activity.work,   activity.name,
            activity.device, origin.op,
            origin.name,     reinterpret_cast<uintptr_t>(source.file),
            source.line};
  }

  int32_t ItemFor(const Activity& activity) {
    const Origin none;
    const Origin& origin = activity.origin != nullptr ? *activity.origin : none;
    const SourceLine source = SourceOf(activity);
    const auto found = index.find(KeyOf(activity, origin, source));
    if (found != index.end()) return found->second;
    const auto number = static_cast<int32_t>(profile.items.size());
    const Profile::Item& item = profile.items.emplace_back(
        Profile::Item{activity.work,
                      std::string(activity.name),
                      std::string(activity.device),
                      {origin.op, origin.name, source}});
    index.emplace(
        KeyOf({item.work, item.name, item.device}, item.origin, source),
        number);
    return number;
  }

  static inline State* current = nullptr;

  int64_t start_ns = 0;
  // When the timeline became full, from the start.
  int64_t full_ns = std::numeric_limits<int64_t>::max();
  Profile profile;
  absl::flat_hash_map<Key, int32_t> index;  // Its keys point into the items.
};

constinit std::atomic<uint64_t> Profiler::running_ = 0;

Profiler::Profiler() : state_(std::make_unique<State>()) {}
Profiler::~Profiler() { Stop(); }

absl::StatusOr<std::unique_ptr<Profiler>> Profiler::Start(Options options) {
  static uint64_t started = 0;
  std::unique_ptr<Profiler> profiler(new Profiler);
  const std::scoped_lock lock(mutex);
  if (State::current != nullptr) {
    return absl::AlreadyExistsError(
        "another profiler is running. Stop it first: one covers all threads.");
  }
  State::current = profiler->state_.get();
  State::current->start_ns = Now() + options.delay_ns;
  time_kernels = options.time_kernels;
  running_ = ++started;
  return profiler;
}

void Profiler::Stop() {
  const std::scoped_lock lock(mutex);
  if (State::current != state_.get()) return;
  State::current = nullptr;
  running_ = 0;
  state_->profile.duration_ns = std::max<int64_t>(Now() - state_->start_ns, 0);
}

Profile Profiler::Snapshot() const {
  const std::scoped_lock lock(mutex);
  Profile profile = state_->profile;
  if (State::current == state_.get()) {
    profile.duration_ns = std::max<int64_t>(Now() - state_->start_ns, 0);
  }
  return profile;
}

Stopwatch::Stopwatch()
    : profiler_(Profiler::running_),
      times_kernels_(time_kernels),
      thread_(ThisThread()),
      start_ns_(Now()) {}

int64_t Stopwatch::elapsed_ns() const { return Now() - start_ns_; }

void Stopwatch::Report(const Activity& activity,
                       Profile::Metadata metadata) const {
  Report(activity, 0, elapsed_ns(), 0, std::move(metadata));
}

void Stopwatch::Report(const Activity& activity, int64_t offset_ns,
                       int64_t duration_ns, int64_t inner_ns,
                       Profile::Metadata metadata) const {
  // Neither the event nor its recording is work of the span around it.
  const absl::Cleanup discount = [&, begin_ns = Now()] {
    if (innermost == nullptr) return;
    innermost->inner_ns += Now() - begin_ns;
    if (activity.work != Work::kMark) innermost->inner_ns += duration_ns;
  };
  const std::scoped_lock lock(mutex);
  if (profiler_ == 0 || profiler_ != Profiler::running_) return;
  Profiler::State& state = *Profiler::State::current;
  const int64_t start_ns = start_ns_ + offset_ns - state.start_ns;
  if (start_ns < 0) return;
  Profile& profile = state.profile;
  const int32_t item = state.ItemFor(activity);
  ++profile.items[item].count;
  profile.items[item].own_ns += std::max<int64_t>(duration_ns - inner_ns, 0);
  if (profile.events.size() >= Profile::kMostEvents) {
    state.full_ns = std::min(state.full_ns, start_ns);
    // The few spans that were open then are kept, as they frame the rest.
    if (start_ns >= state.full_ns || activity.work == Work::kKernel) {
      ++profile.dropped;
      return;
    }
  }
  if (!metadata.empty()) {
    profile.metadata[profile.events.size()] = std::move(metadata);
  }
  profile.events.push_back({item, thread_, start_ns, duration_ns});
}

ProfileSpan::Open* ProfileSpan::Begin(const Activity& activity) {
  Activity placed = activity;
  placed.source = SourceOf(activity);
  return innermost = new Open{placed, innermost};
}

void ProfileSpan::End(Open* open) {
  const std::unique_ptr<Open> owner(open);
  innermost = open->outer;
  open->stopwatch.Report(open->activity, 0, open->stopwatch.elapsed_ns(),
                         open->inner_ns);
}

}  // namespace tfn

#include "core/data/background.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <thread>
#include <unordered_map>
#include <utility>

#include "core/data/iterator_handle.h"
#include "core/data/pace.h"
#include "core/threads/background.h"
#include "core/threads/cancel.h"
#include "core/threads/mutex.h"

namespace tfn::data {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds kChunkTime(400);
constexpr int64_t kMaxChunkSize = 512;
constexpr int64_t kMaxChunkBytes = 1 << 20;
// What kAutotune keeps ready, unless its threads need more.
constexpr int64_t kAutotuneElements = 16;
constexpr int64_t kAutotuneBytes = 32 << 20;

absl::Status Stopped() {
  return absl::CancelledError(
      "the threads of datasets were stopped, as the process is ending");
}

// What workers do. Several may share one.
class Job {
 public:
  virtual ~Job() = default;
  virtual void Work() = 0;
  virtual void Stop() = 0;  // Makes each Work return soon.
};

// The workers of this process, so that it can stop them before it ends.
class Workers {
 public:
  static Workers& Get() {
    static constinit std::atomic<Workers*> current = nullptr;
    Workers* found = current;
    if (found != nullptr && found->forks_ == ForkCount()) return *found;
    auto fresh = std::make_unique<Workers>();
    if (!current.compare_exchange_strong(found, fresh.get())) return *found;
    if (found == nullptr) std::atexit([] { Get().StopAll(); });
    return *fresh.release();
  }

  // Runs the job on a new thread, if there is one to be had.
  bool Start(std::shared_ptr<Job> job) {
    const std::scoped_lock lock(mutex_);
    if (is_ending_) return false;
    try {
      StartInBackground([this, job]() mutable {
        job->Work();
        Forget(job.get());
        job = nullptr;
        --count_;
      });
    } catch (const std::system_error&) {
      return false;
    }
    jobs_.emplace(job.get(), job);
    ++count_;
    return true;
  }

  void StopAll() {
    Jobs jobs;
    {
      const std::scoped_lock lock(mutex_);
      if (std::exchange(is_ending_, true)) return;
      jobs.swap(jobs_);
    }
    for (const auto& [key, job] : jobs) {
      if (const std::shared_ptr<Job> alive = job.lock()) alive->Stop();
    }
    const Clock::time_point limit = Clock::now() + std::chrono::seconds(1);
    while (count_ > 0 && Clock::now() < limit)
      std::this_thread::sleep_for(std::chrono::microseconds(200));
  }

 private:
  using Jobs = std::unordered_multimap<Job*, std::weak_ptr<Job>>;

  void Forget(Job* job) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = jobs_.find(job); found != jobs_.end())
      jobs_.erase(found);
  }

  const uint32_t forks_ = ForkCount();
  Mutex mutex_;
  Jobs jobs_;  // One entry for each thread.
  std::atomic<int> count_ = 0;
  bool is_ending_ = false;
};

}  // namespace

void StopThreads() {
  LongWork waiting;
  waiting.Begin();
  Workers::Get().StopAll();
}

// Nothing is freed or called under its mutex, since either may need a lock of
// the frontend's.
class Background::Queue final : public Job,
                                public std::enable_shared_from_this<Queue> {
 public:
  Queue(IteratorPtr input, Options options)
      : options_(std::move(options)), input_(std::move(input)) {}

  // If so, even its mutex must be left alone.
  bool is_lost() const { return started_in_ && *started_in_ != ForkCount(); }

  void Start() {
    if (started_in_) return;
    started_in_ = ForkCount();
    const std::scoped_lock lock(mutex_);
    has_no_thread_ = !AddWorker();
  }

  void Stop() override {
    const std::scoped_lock lock(mutex_);
    is_stopped_ = true;
    for (CancelScope* const scope : scopes_) scope->Cancel();
    has_work_.notify_all();
  }

  // Sets `items` to the next chunk, or returns false at the end.
  absl::StatusOr<bool> Take(std::vector<Item>& items) {
    if (is_lost()) return LostInFork();
    Start();
    LongWork waiting;
    Lock lock(mutex_);
    if (has_no_thread_ && chunks_.empty() && !has_ended_) FillChunk(lock);
    TFN_RETURN_IF_ERROR(Await(lock, waiting, [&] {
      if (chunks_.empty()) return has_ended_;
      return chunks_.front().is_ready || chunks_.front().HasOverdueItem();
    }));
    if (chunks_.empty()) return false;
    if (Chunk& chunk = chunks_.front(); !chunk.is_ready) {
      const int64_t index = chunk.first + chunk.taken;
      items.push_back(std::move(chunk.storage[chunk.taken++]));
      lock.unlock();
      Apply(index, items);
      return true;
    }
    items.swap(chunks_.front().items);
    chunks_.pop_front();
    held_ -= std::ssize(items);
    if (MayRead()) Wake();
    return true;
  }

  // `items` come before the chunks. All that is restored goes to them.
  void Transfer(State& state, std::vector<Item>& items) {
    if (is_lost()) return state.Fail(LostInFork());
    LongWork waiting;
    Lock lock(mutex_);
    is_paused_ = true;
    state.Fail(Await(lock, waiting, [&] { return busy_ == 0; }));
    if (is_lost()) return;
    lock.unlock();
    if (state.ok()) {
      for (const Chunk& chunk : chunks_)
        items.insert(items.end(), chunk.items.begin(), chunk.items.end());
      state.Each(items, [&](Item& item) {
        state.Error(item.status);
        state.Tensors(item.element);
      });
      state.Int(index_);
      input_->Transfer(state);
    }
    lock.lock();
    is_paused_ = false;
    has_work_.notify_all();
  }

 private:
  using Lock = std::unique_lock<std::mutex>;
  // The input may take any time over one element, as a filter of an endless
  // stream does. The consumer then takes those before it one by one, and
  // applies the function itself.
  struct Chunk {
    bool HasOverdueItem() const {
      return taken < offered.load(std::memory_order_acquire) &&
             Clock::now() - start >= kPollTime;
    }

    std::vector<Item> items;
    Item* storage = nullptr;  // Of `items`. It stays put while they are read.
    int64_t first = 0;        // The index of the first item.
    Clock::time_point start = Clock::now();
    // While it is being read, the items that the reader is done with.
    std::atomic<int64_t> offered = 0;
    int64_t taken = 0;
    bool is_ready = false;
  };

  // Nothing could wake a thread for a cancel or an interrupt, so waits poll.
  static constexpr std::chrono::milliseconds kPollTime{10};

  absl::Status Await(Lock& lock, LongWork& waiting,
                     absl::FunctionRef<bool()> is_done) {
    while (!is_done() && !is_stopped_) {
      waiting.Begin();
      if (has_result_.wait_for(lock, kPollTime, is_done)) break;
      lock.unlock();
      Interrupts::Poll();
      absl::Status status = CheckCancel();
      if (is_lost()) return LostInFork();  // A handler may fork.
      lock.lock();
      if (!status.ok()) return status;
    }
    return is_stopped_ ? Stopped() : absl::OkStatus();
  }

  bool MayRead() const {
    int64_t ahead = options_.ahead;
    if (ahead == kAutotune) {
      ahead =
          std::max(2 * options_.threads,
                   std::min(kAutotuneElements, kAutotuneBytes / bytes_each_));
    }
    if (chunk_size_ > 1)
      ahead = std::max(ahead, 2 * options_.threads * chunk_size_);
    return !is_reading_ && !is_paused_ && !has_ended_ && held_ < ahead;
  }

  bool AddWorker() {
    const bool has_started = Workers::Get().Start(shared_from_this());
    if (has_started) ++workers_;
    return has_started;
  }

  void Wake() {
    if (workers_ > busy_) {
      has_work_.notify_one();
    } else if (workers_ < options_.threads && !has_no_thread_) {
      AddWorker();
    }
  }

  void Work() override {
    CancelScope scope(Stopped());
    const Pace pace;
    Lock lock(mutex_);
    scopes_.push_back(&scope);
    while (!is_stopped_ && !has_ended_) {
      if (MayRead()) {
        FillChunk(lock);
      } else {
        has_work_.wait(lock);
      }
    }
    std::erase(scopes_, &scope);
    has_work_.notify_all();
  }

  void FillChunk(Lock& lock) {
    Chunk& chunk = chunks_.emplace_back();
    const int64_t size = chunk_size_;
    chunk.items.reserve(size);
    chunk.storage = chunk.items.data();
    chunk.first = index_;
    ++busy_;
    is_reading_ = true;
    lock.unlock();

    const bool has_more = Read(size, chunk);
    lock.lock();
    chunk.offered = 0;
    const int64_t count = std::ssize(chunk.items) - chunk.taken;
    is_reading_ = false;
    has_ended_ = !has_more;
    held_ += count;
    if (options_.threads > 1 && MayRead()) Wake();
    lock.unlock();

    chunk.items.erase(chunk.items.begin(), chunk.items.begin() + chunk.taken);
    const int64_t bytes = Apply(chunk.first + chunk.taken, chunk.items);
    const Clock::duration time = Clock::now() - chunk.start;
    lock.lock();
    if (count > 0) Adapt(count, bytes, time);
    chunk.is_ready = true;
    --busy_;
    has_result_.notify_one();
  }

  // Returns false if the input has ended.
  bool Read(int64_t count, Chunk& chunk) {
    std::vector<Item>& items = chunk.items;
    for (int64_t bytes = 0; count-- > 0 && bytes < kMaxChunkBytes;) {
      chunk.offered.store(std::ssize(items), std::memory_order_release);
      Item& item = items.emplace_back();
      const absl::StatusOr<bool> found = input_->Next(item.element);
      if (!found.ok()) {
        item = {found.status()};
        break;
      }
      if (!*found) {
        items.pop_back();
        return false;
      }
      ++index_;
      bytes += BytesOf(item.element);
    }
    return true;
  }

  // Returns the bytes of the results.
  int64_t Apply(int64_t index, std::vector<Item>& items) const {
    int64_t bytes = 0;
    Element results;
    for (Item& item : items) {
      if (options_.function != nullptr && item.status.ok()) {
        item.status = options_.function->Call(item.element, options_.roots,
                                              index++, results);
        if (!item.status.ok()) results.clear();
        item.element = std::exchange(results, {});
      }
      bytes += BytesOf(item.element);
    }
    return bytes;
  }

  void Adapt(int64_t count, int64_t bytes, Clock::duration time) {
    bytes_each_ = bytes / count + 1;
    if (options_.calls_host) return;
    const int64_t in_time = kChunkTime * count / (time + Clock::duration(1));
    chunk_size_ =
        std::max<int64_t>(1, std::min({in_time, 2 * count, kMaxChunkSize,
                                       kMaxChunkBytes / bytes_each_}));
  }

  const Options options_;
  // For the thread that has set `is_reading_`.
  const IteratorPtr input_;
  int64_t index_ = 0;
  // For the consumer.
  std::optional<uint32_t> started_in_;  // A ForkCount.

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_result_;
  std::deque<Chunk> chunks_;
  std::vector<CancelScope*> scopes_;
  int64_t held_ = 0;  // The items that have been read into the chunks.
  int64_t chunk_size_ = 1;
  int64_t bytes_each_ = kAutotuneBytes;
  int64_t workers_ = 0;
  int64_t busy_ = 0;
  bool has_no_thread_ = false;  // So the consumer does the work.
  bool is_reading_ = false;
  bool is_paused_ = false;
  bool has_ended_ = false;
  bool is_stopped_ = false;
};

Background::Background(IteratorPtr input, Options options)
    : queue_(std::make_shared<Queue>(std::move(input), std::move(options))) {}

Background::~Background() {
  // A lost queue is never freed: it may have been caught half changed.
  if (queue_->is_lost()) {
    new std::shared_ptr<Queue>(std::move(queue_));
  } else {
    queue_->Stop();
  }
}

void Background::Start() { queue_->Start(); }

absl::StatusOr<bool> Background::Produce(Element& out) {
  while (next_ == chunk_.size()) {
    chunk_.clear();
    next_ = 0;
    TFN_ASSIGN_OR_RETURN(const bool found, queue_->Take(chunk_));
    if (!found) return false;
  }
  Item& item = chunk_[next_++];
  if (!item.status.ok()) return std::move(item.status);
  out = std::move(item.element);
  return true;
}

void Background::TransferFields(State& state) {
  std::vector<Item> items(chunk_.begin() + static_cast<ptrdiff_t>(next_),
                          chunk_.end());
  queue_->Transfer(state, items);
  if (state.is_restoring()) chunk_ = std::move(items);
}

}  // namespace tfn::data

// Datasets that keep their input's elements, in memory or in a file.
//
// Each iterator that finds no cache collects the elements for itself, and
// publishes them if it reaches the end without an error. So iterators never
// wait for one another, and one that is dropped leaves nothing behind.

#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>

#include "core/data/kit.h"
#include "core/data/pace.h"
#include "core/files/draft.h"
#include "core/files/file.h"
#include "core/tensor/memory_limit.h"
#include "core/threads/mutex.h"

namespace tfn::data {
namespace {

using Elements = std::vector<Element>;

struct MemoryCache {
  Mutex mutex;
  std::shared_ptr<Elements> elements;  // Null until it is complete.
};

class MemoryCacheIterator final : public Iterator {
 public:
  MemoryCacheIterator(const Context& context, const Dataset& input,
                      const std::shared_ptr<MemoryCache>& cache)
      : context_(context), dataset_(input), cache_(*cache) {}

 private:
  void Begin() {
    {
      const std::scoped_lock lock(cache_.mutex);
      elements_ = cache_.elements;
    }
    if (elements_ == nullptr) BeginToCollect();
  }
  void BeginToCollect() {
    elements_ = std::make_shared<Elements>();
    input_ = dataset_.Iterate(context_);
  }
  void Publish(bool replaces) {
    std::shared_ptr<Elements> other = elements_;  // Freed after the unlock.
    const std::scoped_lock lock(cache_.mutex);
    if (replaces || cache_.elements == nullptr) cache_.elements.swap(other);
  }

  absl::StatusOr<bool> Produce(Element& out) override {
    if (elements_ == nullptr) Begin();
    if (input_ == nullptr) {
      if (next_ == std::ssize(*elements_)) return false;
      out = (*elements_)[next_++];
      return true;
    }
    absl::StatusOr<bool> found = input_->Next(out);
    if (has_gap_) return found;
    if (found.ok() && !*found) {
      Publish(false);
      input_ = nullptr;
      next_ = std::ssize(*elements_);
      return false;
    }
    absl::Status status = found.status();
    if (status.ok()) status = CheckRoomToGrow(elements_->size());
    if (status.ok()) {
      elements_->push_back(out);
      return true;
    }
    has_gap_ = true;
    *elements_ = {};
    return status;
  }

  void TransferFields(State& state) override {
    if (!state.is_restoring() && elements_ == nullptr) Begin();
    bool collects = input_ != nullptr;
    state.Bool(collects);
    state.Bool(has_gap_);
    if (state.is_restoring()) elements_ = std::make_shared<Elements>();
    if (state.is_restoring() && collects) BeginToCollect();
    state.Elements(*elements_);
    state.Int(next_, 0, std::ssize(*elements_));
    if (collects) input_->Transfer(state);
    if (!collects) state.OnRestored([this] { Publish(true); });
  }

  const Context context_;
  const Dataset& dataset_;
  MemoryCache& cache_;
  std::shared_ptr<Elements> elements_;
  IteratorPtr input_;  // Null if it reads the cache.
  int64_t next_ = 0;
  bool has_gap_ = false;
};

// A file is blocks of elements, each a State after its size in 8 bytes. The
// last block is empty.
class CacheWriter {
 public:
  explicit CacheWriter(const std::string& path) : path_(path) {}
  CacheWriter(const CacheWriter&) = delete;
  CacheWriter& operator=(const CacheWriter&) = delete;
  ~CacheWriter() {
    if (is_parents()) std::ignore = draft_.release();
  }

  // Whether it was inherited through a fork.
  bool is_parents() const { return forks_ != ForkCount(); }

  void Add(const Element& element) {
    block_.push_back(element);
    bytes_ += BytesOf(element) + int64_t{kLeastTensorBytes};
  }
  absl::Status MakeRoom() {
    constexpr int64_t kBlockBytes = 1 << 20;
    if (draft_ == nullptr) {
      TFN_ASSIGN_OR_RETURN(draft_, Draft::In(FolderOf(path_), path_));
    }
    return bytes_ < kBlockBytes ? absl::OkStatus() : WriteBlock();
  }
  absl::Status Finish() {
    if (!block_.empty()) TFN_RETURN_IF_ERROR(WriteBlock());
    TFN_RETURN_IF_ERROR(WriteBlock());
    Sync(draft_->PathOf(kName));
    return draft_->Publish(kName, path_);
  }

 private:
  static constexpr std::string_view kName = "cache";

  absl::Status WriteBlock() {
    State state;
    state.Elements(block_);
    block_.clear();
    bytes_ = 0;
    TFN_ASSIGN_OR_RETURN(const std::string bytes, std::move(state).Finish());
    const int64_t size = std::ssize(bytes);
    std::ofstream file(draft_->PathOf(kName), std::ios::binary | std::ios::app);
    file.write(reinterpret_cast<const char*>(&size), sizeof(size));
    file.write(bytes.data(), size).flush();
    return file ? absl::OkStatus()
                : FileError("write", path_, {errno, std::generic_category()});
  }

  const std::string& path_;
  const uint32_t forks_ = ForkCount();
  std::unique_ptr<Draft> draft_;
  Elements block_;
  int64_t bytes_ = 0;
};

class FileCacheIterator final : public Iterator {
 public:
  FileCacheIterator(const Context& context, const Dataset& input,
                    const std::string& path)
      : context_(context), dataset_(input), path_(path) {}

 private:
  void Begin() {
    has_begun_ = true;
    std::error_code error;
    if (std::filesystem::exists(path_, error)) return;
    input_ = dataset_.Iterate(context_);
    writer_.emplace(path_);
  }

  absl::StatusOr<bool> Produce(Element& out) override {
    if (!has_begun_) Begin();
    if (writer_ && writer_->is_parents()) writer_.reset();
    if (input_ == nullptr) return Read(out);
    if (!writer_) return input_->Next(out);
    absl::StatusOr<bool> found = Write(out);
    if (!found.ok() || !*found) writer_.reset();
    return found;
  }

  absl::StatusOr<bool> Write(Element& out) {
    TFN_RETURN_IF_ERROR(writer_->MakeRoom());
    TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(out));
    if (found) {
      writer_->Add(out);
    } else {
      TFN_RETURN_IF_ERROR(writer_->Finish());
    }
    return found;
  }

  absl::StatusOr<bool> Read(Element& out) {
    if (next_ == std::ssize(block_) && !has_failed_) {
      const absl::Status status = ReadBlock(end_);
      has_failed_ = !status.ok();
      if (has_failed_) {
        return Prefixed(
            absl::StrCat("cannot read the cache ", path_, " at offset ", start_,
                         " (delete it to have it written again)"),
            status);
      }
    }
    if (has_failed_ || block_.empty()) return false;
    out = std::move(block_[next_++]);
    return true;
  }

  absl::Status OpenFile() {
    if (file_ != nullptr) return absl::OkStatus();
    TFN_ASSIGN_OR_RETURN(file_, InputFile::Open(path_));
    return absl::OkStatus();
  }

  absl::Status ReadBlock(int64_t start) {
    start_ = start;
    next_ = 0;
    TFN_RETURN_IF_ERROR(OpenFile());
    int64_t size = -1;
    const int64_t header = sizeof(size);
    const int64_t rest = file_->size() - header - start;
    if (rest >= 0)
      TFN_RETURN_IF_ERROR(
          file_->Read(start, header, reinterpret_cast<char*>(&size)));
    if (size < 0 || size > rest)
      return absl::DataLossError("it is cut short or damaged");
    std::string bytes(size, '\0');
    TFN_RETURN_IF_ERROR(file_->Read(start + header, size, bytes.data()));
    end_ = start + header + size;
    State state(bytes);
    state.Elements(block_);
    return std::move(state).Finish().status();
  }

  // One that was writing goes on without, and leaves that to the next pass.
  void TransferFields(State& state) override {
    if (!state.is_restoring() && !has_begun_) Begin();
    has_begun_ = true;
    bool reads = input_ == nullptr;
    state.Bool(reads);
    if (!reads) {
      if (state.is_restoring()) input_ = dataset_.Iterate(context_);
      return input_->Transfer(state);
    }
    state.Fail(OpenFile());
    if (!state.ok()) return;
    state.Expect("the size of the cache", file_->size());
    state.Bool(has_failed_);
    if (has_failed_) return;
    state.Int(start_, 0, file_->size());
    if (state.is_restoring() && state.ok()) state.Fail(ReadBlock(start_));
    state.Int(next_, 0, std::ssize(block_));
  }

  const Context context_;
  const Dataset& dataset_;
  const std::string& path_;
  bool has_begun_ = false;

  IteratorPtr input_;  // Null if it reads the file.
  std::optional<CacheWriter> writer_;

  std::unique_ptr<InputFile> file_;
  Elements block_;
  int64_t start_ = 0;  // The block's place in the file.
  int64_t end_ = 0;
  int64_t next_ = 0;
  bool has_failed_ = false;
};

absl::StatusOr<Recipe> MakeCache(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
  std::string name;
  if (c.num_inputs() > 1) {
    if (c.input(1).rank() != 0)
      return InvalidArgument("`filename` must be a scalar");
    name = c.input(1).elements<std::string>()[0];
  }
  if (name.empty()) {
    return RecipeOf<MemoryCacheIterator>(input.cardinality(), input,
                                         std::make_shared<MemoryCache>());
  }
  TFN_RETURN_IF_ERROR(CheckPath(name));
  return RecipeOf<FileCacheIterator>(input.cardinality(), input,
                                     name + ".tracefn-cache");
}

const Registration kRegistration([] {
  DefineDataset({.name = "MemoryCacheDataset",
                 .signature = "input_dataset: variant -> handle: variant"},
                MakeCache);
  DefineDataset(
      {.name = "CacheDataset",
       .signature =
           "input_dataset: variant, filename: string -> handle: variant",
       .kind = OpKind::kFile},
      MakeCache);
});

}  // namespace
}  // namespace tfn::data

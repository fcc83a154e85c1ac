#include "core/tensor/host_memory.h"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "core/tensor/memory_limit.h"
#include "core/threads/mutex.h"

namespace tfn {
namespace {

// Reuse would hide a use after free from the sanitizer.
#if __has_feature(address_sanitizer)
constexpr bool kReuse = false;
#else
constexpr bool kReuse = true;
#endif

constexpr size_t kSmallStep = 256;
constexpr size_t kSmallClasses = 16;
constexpr size_t kSmallLimit = kSmallStep * kSmallClasses;
constexpr int kSmallBlocksKept = 32;  // For each class and thread.
constexpr size_t kLargeBlocksKept = 64;
constexpr size_t kLargeBytesKept = size_t{128} << 20;

void* Fresh(size_t bytes) {
  void* block = nullptr;
  if (posix_memalign(&block, kHostAlignment, bytes) != 0) return nullptr;
  // Only a hint, for the huge pages that lie wholly in the block. Kernels read
  // large weights about a fifth faster from those.
  constexpr size_t kHugePage = 2 << 20;
  if (bytes >= 2 * kHugePage) {
    const size_t before = -reinterpret_cast<uintptr_t>(block) % kHugePage;
    madvise(static_cast<char*>(block) + before,
            (bytes - before) / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  return block;
}

// Has no destructor, so that it is still there for tensors that are freed late
// in a thread's exit.
struct SmallBlocks {
  struct Link {
    Link* next;
  };
  std::array<Link*, kSmallClasses> heads;
  std::array<int, kSmallClasses> room;
  bool opened;
};
constinit thread_local SmallBlocks small_blocks{};

// Lets this thread keep small blocks until it exits.
[[gnu::noinline]] void OpenSmallBlocks() {
  struct Closer {
    ~Closer() {
      small_blocks.room.fill(0);
      for (SmallBlocks::Link*& head : small_blocks.heads) {
        while (head != nullptr) std::free(std::exchange(head, head->next));
      }
    }
  };
  thread_local const Closer closer;
  small_blocks.opened = true;
  small_blocks.room.fill(kSmallBlocksKept);
}

class LargeBlocks {
 public:
  static LargeBlocks& Get() {
    static auto* const blocks = new LargeBlocks;
    return *blocks;
  }

  // Eight classes for each doubling, so that near sizes share blocks.
  static size_t Round(size_t bytes) {
    const size_t step = std::bit_floor(bytes) / 8;
    return (bytes + step - 1) / step * step;
  }

  void* Take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    for (auto it = blocks_.rbegin(); it != blocks_.rend(); ++it) {
      if (it->bytes != bytes) continue;
      void* const block = it->start;
      blocks_.erase(std::next(it).base());
      bytes_ -= bytes;
      return block;
    }
    if (void* block = Fresh(bytes)) return block;
    while (!blocks_.empty()) DropOldest();
    return Fresh(bytes);
  }

  void Give(void* block, size_t bytes) {
    if (bytes > kLargeBytesKept) return std::free(block);
    const std::scoped_lock lock(mutex_);
    while (blocks_.size() == kLargeBlocksKept ||
           bytes_ + bytes > kLargeBytesKept) {
      DropOldest();
    }
    blocks_.push_back({block, bytes});
    bytes_ += bytes;
  }

 private:
  struct Block {
    void* start;
    size_t bytes;
  };

  LargeBlocks() { blocks_.reserve(kLargeBlocksKept); }

  void DropOldest() {
    std::free(blocks_.front().start);
    bytes_ -= blocks_.front().bytes;
    blocks_.erase(blocks_.begin());
  }

  Mutex mutex_;
  std::vector<Block> blocks_;
  size_t bytes_ = 0;
};

}  // namespace

void* AllocateHostBlock(size_t bytes) {
  if (bytes > kSmallLimit) {
    if (!ChargeMemory(bytes)) return nullptr;
    void* const block = kReuse
                            ? LargeBlocks::Get().Take(LargeBlocks::Round(bytes))
                            : Fresh(bytes);
    if (block == nullptr) RefundMemory(bytes);
    return block;
  }
  if (!kReuse) return Fresh(bytes);
  const size_t index = (bytes - 1) / kSmallStep;
  SmallBlocks& blocks = small_blocks;
  SmallBlocks::Link* const block = blocks.heads[index];
  if (block == nullptr) return Fresh((index + 1) * kSmallStep);
  blocks.heads[index] = block->next;
  ++blocks.room[index];
  return block;
}

void FreeHostBlock(void* block, size_t bytes) {
  if (bytes > kSmallLimit) RefundMemory(bytes);
  if (!kReuse) return std::free(block);
  if (bytes > kSmallLimit) {
    return LargeBlocks::Get().Give(block, LargeBlocks::Round(bytes));
  }
  const size_t index = (bytes - 1) / kSmallStep;
  SmallBlocks& blocks = small_blocks;
  if (!blocks.opened) OpenSmallBlocks();
  if (blocks.room[index] == 0) return std::free(block);
  --blocks.room[index];
  blocks.heads[index] = new (block) SmallBlocks::Link{blocks.heads[index]};
}

}  // namespace tfn

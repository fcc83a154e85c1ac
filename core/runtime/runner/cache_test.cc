#include "core/runtime/runner/cache.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace tfn {
namespace {

constexpr size_t kBudget = Cache::kBudgetBytes;

struct Number : Cache::Item {
  size_t KeptBytes() const override { return bytes; }
  bool MayBeResident(size_t /*residents*/) const override { return may_stay; }

  int64_t value = 0;
  mutable size_t bytes = 0;
  bool may_stay = false;
};

// Uses a cache as the runner does, with numbers for keys.
class Numbers {
 public:
  struct Options {
    size_t capacity = 8;
    size_t bytes = 1;
    bool may_stay = false;
  };

  explicit Numbers(Options options)
      : options_(options), cache_(options.capacity, options.capacity / 2) {}

  std::shared_ptr<const Number> Use(int64_t value) {
    CacheKey key;
    key.Append(value);
    Cache::ItemPtr item;
    if (const Cache::Entry* const entry = cache_.FindResident(key)) {
      item = entry->item;
    } else if (const std::scoped_lock lock(cache_.mutex());
               (item = cache_.Find(key)) == nullptr) {
      auto number = std::make_shared<Number>();
      number->value = value;
      number->bytes = options_.bytes;
      number->may_stay = options_.may_stay;
      cache_.Add(key, item = number);
      ++made_;
    }
    Cache::Trim();
    return std::static_pointer_cast<const Number>(item);
  }

  // How many of the numbers from `begin` up to `end` had to be made.
  int Misses(int64_t begin, int64_t end) {
    const int before = made_;
    for (int64_t value = begin; value < end; ++value)
      EXPECT_EQ(Use(value)->value, value);
    return made_ - before;
  }

  bool IsResident(int64_t value) const {
    CacheKey key;
    key.Append(value);
    return cache_.FindResident(key) != nullptr;
  }

  Cache& cache() { return cache_; }

 private:
  const Options options_;
  Cache cache_;
  std::atomic<int> made_ = 0;
};

std::vector<int64_t> WordsOf(const std::vector<std::string>& texts) {
  CacheKey key;
  for (const std::string& text : texts)
    key.AppendBytes(text.data(), text.size());
  return {key.words().begin(), key.words().end()};
}

TEST(CacheKey, KeepsItsWordsAsItGrows) {
  std::vector<int64_t> words(5000);
  std::iota(words.begin(), words.end(), 0);
  CacheKey key;
  key.Append(-1);
  key.Clear();
  for (const int64_t word : words) key.Append(word);
  EXPECT_EQ(key.words(), absl::MakeConstSpan(words));
}

TEST(CacheKey, TellsBytesApartHoweverTheyAreSplitOrPadded) {
  EXPECT_EQ(WordsOf({"abc", "123456789"}), WordsOf({"abc", "123456789"}));
  EXPECT_NE(WordsOf({"ab", "c"}), WordsOf({"a", "bc"}));
  EXPECT_NE(WordsOf({"a"}), WordsOf({std::string("a\0", 2)}));
  EXPECT_NE(WordsOf({""}), WordsOf({"", ""}));
}

TEST(Cache, EvictsTheEntryThatWasUsedLeastRecently) {
  Numbers numbers({});
  EXPECT_EQ(numbers.Misses(0, 8), 8);
  EXPECT_EQ(numbers.Misses(0, 1), 0);
  EXPECT_EQ(numbers.Misses(8, 9), 1);
  EXPECT_EQ(numbers.Misses(2, 9) + numbers.Misses(0, 1), 0);
  EXPECT_EQ(numbers.Misses(1, 2), 1);
}

TEST(Cache, GrowsOnlyForKeysThatComeBack) {
  Numbers numbers({});
  numbers.Misses(100, 1000);
  EXPECT_EQ(numbers.cache().size(), 8);
  for (int pass = 0; pass < 2; ++pass) numbers.Misses(0, 20);
  EXPECT_EQ(numbers.Misses(0, 20), 0);
  EXPECT_EQ(numbers.cache().size(), 20);
}

TEST(Cache, OutsideTheBudgetNeverGrows) {
  Numbers numbers({.bytes = 0});
  for (int pass = 0; pass < 3; ++pass) EXPECT_EQ(numbers.Misses(0, 20), 20);
  EXPECT_EQ(numbers.cache().size(), 8);
}

TEST(Cache, AnEntryBecomesResidentWhenFoundAgainAndThenStays) {
  Numbers numbers({.may_stay = true});
  numbers.Use(7);
  EXPECT_FALSE(numbers.IsResident(7));
  const std::weak_ptr<const Number> resident = numbers.Use(7);
  const std::weak_ptr<const Number> other = numbers.Use(8);
  numbers.Misses(100, 200);
  EXPECT_FALSE(resident.expired());
  EXPECT_TRUE(other.expired());
  EXPECT_EQ(numbers.cache().size(), 8);

  const std::scoped_lock lock(numbers.cache().mutex());
  std::jthread([&] { EXPECT_TRUE(numbers.IsResident(7)); }).join();
}

TEST(Cache, TheIndexBoundsTheResidentsAndTheItemsChooseThem) {
  for (const bool may_stay : {false, true}) {
    Numbers numbers({.may_stay = may_stay});
    int residents = 0;
    for (int64_t value = 0; value < 50; ++value) {
      EXPECT_EQ(numbers.Use(value), numbers.Use(value));
      residents += numbers.IsResident(value) ? 1 : 0;
    }
    EXPECT_EQ(residents, may_stay ? 4 : 0);
  }
}

TEST(Cache, TheLargestCachePaysForTheBudget) {
  Numbers small({.bytes = kBudget / 16});
  Numbers large({.bytes = kBudget / 4});
  small.Misses(0, 4);
  large.Misses(0, 8);
  EXPECT_EQ(small.cache().size(), 4);
  EXPECT_EQ(large.cache().size(), 3);
  EXPECT_EQ(large.Misses(5, 8), 0);
}

TEST(Cache, KeepsItsLastEntryHoweverLargeAndGivesBackItsShare) {
  {
    Numbers vast({.bytes = 2 * kBudget});
    vast.Misses(0, 3);
    EXPECT_EQ(vast.cache().size(), 1);
    EXPECT_EQ(vast.Misses(2, 3), 0);
    Numbers full({.bytes = kBudget / 4});
    full.Misses(0, 4);
  }
  Numbers next({.bytes = kBudget / 4});
  next.Misses(0, 4);
  EXPECT_EQ(next.cache().size(), 4);
}

TEST(Cache, CountsWhatAnItemGrewByWhileItWasUsed) {
  Numbers numbers({});
  numbers.Misses(0, 3);
  numbers.Use(0)->bytes = kBudget;
  numbers.Use(3);
  EXPECT_EQ(numbers.cache().size(), 1);
}

TEST(Cache, ThreadsFindTheRightItemsWhileOthersEvictThem) {
  Numbers first({.capacity = 16, .bytes = kBudget / 20, .may_stay = true});
  Numbers second({.capacity = 16, .bytes = kBudget / 20, .may_stay = true});
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int64_t stride = 1; stride <= 4; ++stride) {
    threads.emplace_back([&, stride] {
      for (int64_t i = 0; i < 3000; ++i) {
        const int64_t value = i / 4 * stride % 61;
        EXPECT_EQ((i % 2 == 0 ? first : second).Use(value)->value, value);
      }
    });
  }
}

}  // namespace
}  // namespace tfn

// Datasets that pass on some of their input's elements, or repeat them.

#include <cstdio>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "core/data/kit.h"
#include "core/data/pace.h"
#include "core/data/seeds.h"

namespace tfn::data {
namespace {

// `count` elements, or all if it is negative: the one at `first`, and each
// `step`-th after it. It serves take, skip and shard.
struct Selection {
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = -1;

  int64_t CardinalityFrom(int64_t n) const {
    if (count == 0) return 0;
    if (n == kUnknownCardinality) return n;
    if (n == kInfiniteCardinality) return count < 0 ? n : count;
    const int64_t all = n <= first ? 0 : (n - first - 1) / step + 1;
    return count < 0 ? all : std::min(all, count);
  }
};

class SelectIterator final : public Iterator {
 public:
  SelectIterator(const Context& context, const Dataset& input,
                 const Selection& selection)
      : input_(input.Iterate(context)),
        selection_(selection),
        to_skip_(selection.first) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    if (taken_ == selection_.count) return false;
    do {
      TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(out));
      if (!found) return false;
    } while (to_skip_-- > 0);
    to_skip_ = selection_.step - 1;
    ++taken_;
    return true;
  }
  void TransferFields(State& state) override {
    state.Expect("the first element to take", selection_.first);
    state.Expect("the number of shards", selection_.step);
    state.Expect("the number of elements to take", selection_.count);
    state.Int(to_skip_);
    state.Int(taken_, 0, selection_.count < 0 ? kMaxCount : selection_.count);
    input_->Transfer(state);
  }

  const IteratorPtr input_;
  const Selection& selection_;
  int64_t to_skip_;
  int64_t taken_ = 0;
};

void DefineSelection(std::string_view name, std::string_view signature,
                     absl::StatusOr<Selection> (*select)(HostContext&)) {
  DefineDataset(
      {.name = name, .signature = signature},
      [select](HostContext& c) -> absl::StatusOr<Recipe> {
        TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
        TFN_ASSIGN_OR_RETURN(const Selection selection, select(c));
        return RecipeOf<SelectIterator>(
            selection.CardinalityFrom(input.cardinality()), input, selection);
      });
}

class RepeatIterator final : public Iterator {
 public:
  RepeatIterator(const Context& context, const Dataset& input, int64_t count)
      : context_(context), dataset_(input), count_(count) {
    constexpr int64_t kMaxPasses = int64_t{1} << 31;
    if (context_.epochs == nullptr)
      context_.epochs = std::make_shared<Epochs>();
    context_.passes =
        std::min(context.passes * std::min(count, kMaxPasses), kMaxPasses);
    Begin();
  }

 private:
  void Begin() {
    input_ = dataset_.Iterate(
        {context_.roots.With(pass_), context_.epochs, context_.passes});
  }

  absl::StatusOr<bool> Produce(Element& out) override {
    while (pass_ < count_) {
      TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(out));
      if (found) return has_yielded_ = true;
      // An endless repeat of nothing ends.
      if (!has_yielded_ && count_ == kMaxCount) return false;
      if (!has_yielded_) TFN_RETURN_IF_ERROR(Pace::Poll());
      if (++pass_ < count_) Begin();
      has_yielded_ = false;
    }
    return false;
  }
  // The count may differ, so that a training run can be made longer.
  void TransferFields(State& state) override {
    state.Int(pass_);
    state.Bool(has_yielded_);
    if (state.is_restoring()) Begin();
    input_->Transfer(state);
  }

  Context context_;
  const Dataset& dataset_;
  const int64_t count_;
  IteratorPtr input_;
  int64_t pass_ = 0;
  bool has_yielded_ = false;
};

absl::StatusOr<Recipe> MakeRepeat(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
  TFN_ASSIGN_OR_RETURN(const int64_t count, c.Int(1));
  const int64_t n = input.cardinality();
  return RecipeOf<RepeatIterator>(
      count < 0 && n != 0 ? kInfiniteCardinality : Times(n, count), input,
      count < 0 ? kMaxCount : count);
}

class UniqueIterator final : public Iterator {
 public:
  UniqueIterator(const Context& context, const Dataset& input)
      : input_(input.Iterate(context)) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    while (true) {
      TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(out));
      if (!found) return false;
      std::string key;
      for (const Tensor& tensor : out) {
        if (!IsIn(tensor.dtype(), kData))
          return InvalidArgument("unique cannot compare datasets");
        AppendBits(tensor, key);
      }
      if (seen_.insert(std::move(key)).second) return true;
    }
  }
  void TransferFields(State& state) override {
    std::vector<std::string> keys(seen_.begin(), seen_.end());
    std::ranges::sort(keys);
    state.Each(keys, [&](std::string& key) { state.Text(key); });
    if (state.is_restoring()) seen_.insert(keys.begin(), keys.end());
    input_->Transfer(state);
  }

  const IteratorPtr input_;
  absl::flat_hash_set<std::string> seen_;
};

class IgnoreErrorsIterator final : public Iterator {
 public:
  IgnoreErrorsIterator(const Context& context, const Dataset& input, bool warns)
      : input_(input.Iterate(context)), warns_(warns) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    while (true) {
      absl::StatusOr<bool> found = input_->Next(out);
      if (found.ok() || IsInterruption(found.status())) return found;
      if (warns_) {
        std::fprintf(stderr, "tracefn: a dataset ignores this error: %s\n",
                     std::string(found.status().message()).c_str());
      }
    }
  }
  void TransferFields(State& state) override { input_->Transfer(state); }

  const IteratorPtr input_;
  const bool warns_;
};

class CountIterator final : public Iterator {
 public:
  CountIterator(const Context& context, const Dataset& input, int64_t expected)
      : input_(input.Iterate(context)), expected_(expected) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    if (has_failed_) return false;
    TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(out));
    if (found) ++count_;
    has_failed_ =
        found ? expected_ >= 0 && count_ > expected_ : count_ != expected_;
    if (!has_failed_) return found;
    return FailedPrecondition(
        "the dataset was expected to have ",
        expected_ < 0 ? "no end" : absl::StrCat(expected_, " elements"),
        ", but has ", found ? "at least " : "only ", count_);
  }
  void TransferFields(State& state) override {
    state.Int(count_);
    state.Bool(has_failed_);
    input_->Transfer(state);
  }

  const IteratorPtr input_;
  const int64_t expected_;
  int64_t count_ = 0;
  bool has_failed_ = false;
};

const Registration kRegistration([] {
  constexpr std::string_view kUnary =
      "input_dataset: variant -> handle: variant";
  constexpr std::string_view kCounted =
      "input_dataset: variant, count: int64 -> handle: variant";
  DefineSelection("TakeDataset", kCounted,
                  [](HostContext& c) -> absl::StatusOr<Selection> {
                    TFN_ASSIGN_OR_RETURN(const int64_t count, c.Int(1));
                    return Selection{.count = count};
                  });
  DefineSelection("SkipDataset", kCounted,
                  [](HostContext& c) -> absl::StatusOr<Selection> {
                    TFN_ASSIGN_OR_RETURN(const int64_t count, c.Int(1));
                    return count < 0 ? Selection{.count = 0} : Selection{count};
                  });
  DefineSelection("ShardDataset",
                  "input_dataset: variant, num_shards: int64, index: int64 -> "
                  "handle: variant",
                  [](HostContext& c) -> absl::StatusOr<Selection> {
                    TFN_ASSIGN_OR_RETURN(const int64_t shards,
                                         CountAt(c, 1, "num_shards", 1));
                    TFN_ASSIGN_OR_RETURN(const int64_t index,
                                         CountAt(c, 2, "index", 0));
                    if (index < shards) return Selection{index, shards};
                    return InvalidArgument("`index` must be less than the ",
                                           shards, " shards, but is ", index);
                  });
  DefineDataset({.name = "RepeatDataset", .signature = kCounted}, MakeRepeat);
  DefineDataset({.name = "UniqueDataset", .signature = kUnary},
                [](HostContext& c) -> absl::StatusOr<Recipe> {
                  TFN_ASSIGN_OR_RETURN(const Dataset input,
                                       Dataset::Of(c.input(0)));
                  return RecipeOf<UniqueIterator>(kUnknownCardinality, input);
                });
  DefineDataset({.name = "IgnoreErrorsDataset",
                 .signature = kUnary,
                 .attrs = {{"log_warning", false}}},
                [](HostContext& c) -> absl::StatusOr<Recipe> {
                  TFN_ASSIGN_OR_RETURN(const Dataset input,
                                       Dataset::Of(c.input(0)));
                  return RecipeOf<IgnoreErrorsIterator>(
                      kUnknownCardinality, input, c.attr<bool>("log_warning"));
                });
  DefineDataset(
      {.name = "AssertCardinalityDataset", .signature = kCounted},
      [](HostContext& c) -> absl::StatusOr<Recipe> {
        TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
        TFN_ASSIGN_OR_RETURN(
            const int64_t count,
            CountAt(c, 1, "expected_cardinality", 0, kInfiniteCardinality));
        return RecipeOf<CountIterator>(count, input, count);
      });
});

}  // namespace
}  // namespace tfn::data

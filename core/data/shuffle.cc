// Datasets that are random.

#include <deque>

#include "core/data/kit.h"
#include "core/data/seeds.h"

namespace tfn::data {
namespace {

using SeedsPtr = std::shared_ptr<Seeds>;

// An iterator that has one pass's words.
class SeededIterator : public Iterator {
 protected:
  SeededIterator(const Context& context, const SeedsPtr& seeds)
      : words_(seeds->NextPass(context)), context_(context), seeds_(*seeds) {}

  void TransferFields(State& state) override {
    words_.Transfer(state);
    seeds_.Transfer(state, context_);
  }

  RandomWords words_;

 private:
  const Context context_;
  Seeds& seeds_;
};

class RandomIterator final : public SeededIterator {
 public:
  RandomIterator(const Context& context, const SeedsPtr& seeds)
      : SeededIterator(context, seeds) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    out.push_back(Tensor::Scalar<int64_t>(words_.Next()));
    return true;
  }
};

class ShuffleIterator final : public SeededIterator {
 public:
  ShuffleIterator(const Context& context, const SeedsPtr& seeds,
                  const Dataset& input, int64_t size)
      : SeededIterator(context, seeds),
        input_(input.Iterate(context)),
        size_(size) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    while (std::ssize(buffer_) < size_) {
      TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(out));
      if (!found) break;
      TFN_RETURN_IF_ERROR(CheckRoomToGrow(buffer_.size() + 1));
      buffer_.push_back(std::move(out));
    }
    if (buffer_.empty()) return false;
    Element& chosen = buffer_[words_.Next() % buffer_.size()];
    if (&chosen != &buffer_.front()) chosen.swap(buffer_.front());
    out = std::move(buffer_.front());
    buffer_.pop_front();
    return true;
  }
  void TransferFields(State& state) override {
    state.Expect("the size of a shuffle's buffer", size_);
    input_->Transfer(state);
    state.Elements(buffer_);
    SeededIterator::TransferFields(state);
  }

  const IteratorPtr input_;
  const int64_t size_;
  std::deque<Element> buffer_;
};

// Input `i` is the seed, if the node has one.
absl::StatusOr<SeedsPtr> SeedsAt(const HostContext& c, int i, bool varies) {
  std::optional<int64_t> seed;
  if (i < c.num_inputs()) {
    TFN_ASSIGN_OR_RETURN(seed, c.Int(i));
  }
  return std::make_shared<Seeds>(seed, varies);
}

absl::StatusOr<Recipe> MakeShuffle(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
  TFN_ASSIGN_OR_RETURN(const int64_t size,
                       CountAt(c, 1, "buffer_size", 1, kUnknownCardinality));
  if (size < 0 && input.cardinality() == kInfiniteCardinality)
    return InvalidArgument("cannot shuffle all of an endless dataset");
  TFN_ASSIGN_OR_RETURN(SeedsPtr seeds,
                       SeedsAt(c, 2, c.attr<bool>("reshuffle_each_iteration")));
  return RecipeOf<ShuffleIterator>(input.cardinality(), std::move(seeds), input,
                                   size < 0 ? kMaxCount : size);
}

const Registration kRegistration([] {
  DefineDataset({.name = "ShuffleDataset",
                 .signature = "input_dataset: variant, buffer_size: int64, "
                              "seed: *Tseed -> handle: variant",
                 .types = {{"Tseed", kIntegers}},
                 .attrs = {{"reshuffle_each_iteration", true}}},
                MakeShuffle);
  DefineDataset(
      {.name = "RandomDataset",
       .signature = "seed: *Tseed -> handle: variant",
       .types = {{"Tseed", kIntegers}},
       .attrs = {{"rerandomize_each_iteration", false}}},
      [](HostContext& c) -> absl::StatusOr<Recipe> {
        TFN_ASSIGN_OR_RETURN(
            SeedsPtr seeds,
            SeedsAt(c, 0, c.attr<bool>("rerandomize_each_iteration")));
        return RecipeOf<RandomIterator>(kInfiniteCardinality, std::move(seeds));
      });
});

}  // namespace
}  // namespace tfn::data

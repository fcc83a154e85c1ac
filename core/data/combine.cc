// Datasets that take their elements from several others.

#include <iterator>

#include "core/data/kit.h"

namespace tfn::data {
namespace {

using Datasets = std::vector<Dataset>;

class CombinedIterator : public Iterator {
 protected:
  CombinedIterator(const Context& context, const Datasets& inputs) {
    for (const Dataset& input : inputs)
      inputs_.push_back(input.Iterate(context.ForInput(inputs_.size())));
  }

  void TransferFields(State& state) override {
    state.Expect("the number of datasets", std::ssize(inputs_));
    state.Int(at_, 0, std::ssize(inputs_) - 1);
    for (const IteratorPtr& input : inputs_) input->Transfer(state);
  }

  std::vector<IteratorPtr> inputs_;
  int64_t at_ = 0;  // The input to read next.
};

class ZipIterator final : public CombinedIterator {
 public:
  ZipIterator(const Context& context, const Datasets& inputs)
      : CombinedIterator(context, inputs) {}

 private:
  // The others are read even if one fails, so that they stay in step.
  absl::StatusOr<bool> Produce(Element& out) override {
    for (; at_ < std::ssize(inputs_); ++at_) {
      absl::StatusOr<bool> found = inputs_[at_]->Next(out);
      if (!found.ok()) {
        if (IsInterruption(found.status())) return found;
        error_.Update(found.status());
      } else if (*found) {
        std::ranges::move(out, std::back_inserter(parts_));
      } else if (error_.ok()) {
        return false;
      }
    }
    at_ = 0;
    out = std::exchange(parts_, {});
    TFN_RETURN_IF_ERROR(std::exchange(error_, {}));
    return true;
  }
  void TransferFields(State& state) override {
    CombinedIterator::TransferFields(state);
    state.Tensors(parts_);
    state.Error(error_);
  }

  Element parts_;
  absl::Status error_;
};

class ConcatenateIterator final : public CombinedIterator {
 public:
  ConcatenateIterator(const Context& context, const Datasets& inputs)
      : CombinedIterator(context, inputs) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    for (;; ++at_) {
      TFN_ASSIGN_OR_RETURN(const bool found, inputs_[at_]->Next(out));
      if (found || at_ + 1 == std::ssize(inputs_)) return found;
    }
  }
};

// The first input gives the choices among the others.
class ChooseIterator final : public CombinedIterator {
 public:
  ChooseIterator(const Context& context, const Datasets& inputs,
                 bool stops_on_empty)
      : CombinedIterator(context, inputs),
        stops_on_empty_(stops_on_empty),
        is_empty_(inputs.size() - 1) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    while (true) {
      if (at_ == 0) {
        TFN_ASSIGN_OR_RETURN(const bool found, inputs_[0]->Next(out));
        if (!found) return false;
        TFN_ASSIGN_OR_RETURN(at_, InputFor(out));
      }
      absl::StatusOr<bool> found = inputs_[at_]->Next(out);
      if (!found.ok() && IsInterruption(found.status())) return found;
      const int64_t choice = std::exchange(at_, 0) - 1;
      if (!found.ok() || *found || stops_on_empty_) return found;
      is_empty_[choice] = 1;
      if (std::ranges::find(is_empty_, 0) == is_empty_.end()) return false;
    }
  }
  void TransferFields(State& state) override {
    CombinedIterator::TransferFields(state);
    for (int64_t& flag : is_empty_) state.Int(flag, 0, 1);
  }

  absl::StatusOr<int64_t> InputFor(const Element& choice) const {
    if (choice.size() != 1 || choice[0].dtype() != DType::kInt64 ||
        choice[0].rank() != 0) {
      return InvalidArgument("a choice of dataset must be an int64 scalar");
    }
    const int64_t index = IntAt(choice[0], 0);
    if (index >= 0 && index < std::ssize(is_empty_)) return index + 1;
    return InvalidArgument("cannot choose dataset ", index, " of ",
                           is_empty_.size());
  }

  const bool stops_on_empty_;
  std::vector<int64_t> is_empty_;
};

absl::StatusOr<Recipe> MakeZip(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(Datasets inputs, DatasetsFrom(c, 0));
  int64_t least = kInfiniteCardinality;
  for (const Dataset& input : inputs) {
    const int64_t n = input.cardinality();
    if (n == kInfiniteCardinality) continue;
    least = least == kInfiniteCardinality ? n : std::min(least, n);
  }
  return RecipeOf<ZipIterator>(least, std::move(inputs));
}

absl::StatusOr<Recipe> MakeConcatenate(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(Datasets inputs, DatasetsFrom(c, 0));
  const int64_t a = inputs[0].cardinality();
  const int64_t b = inputs[1].cardinality();
  int64_t sum = kUnknownCardinality;
  if (a >= 0 && b >= 0 && a <= kMaxCount - b) sum = a + b;
  if (a == kInfiniteCardinality || b == kInfiniteCardinality)
    sum = kInfiniteCardinality;
  return RecipeOf<ConcatenateIterator>(sum, std::move(inputs));
}

absl::StatusOr<Recipe> MakeChoose(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(Datasets inputs, DatasetsFrom(c, 0));
  const bool stops = c.attr<bool>("stop_on_empty_dataset");
  const auto is_endless = [](const Dataset& input) {
    return input.cardinality() == kInfiniteCardinality;
  };
  const bool has_no_end =
      is_endless(inputs[0]) && std::ranges::count_if(inputs, is_endless) >=
                                   (stops ? std::ssize(inputs) : 2);
  return RecipeOf<ChooseIterator>(
      has_no_end ? kInfiniteCardinality : kUnknownCardinality,
      std::move(inputs), stops);
}

const Registration kRegistration([] {
  DefineDataset({.name = "ZipDataset",
                 .signature = "input_datasets: N*variant -> handle: variant"},
                MakeZip);
  DefineDataset(
      {.name = "ConcatenateDataset",
       .signature = "input_dataset: variant, another_dataset: variant "
                    "-> handle: variant"},
      MakeConcatenate);
  DefineDataset(
      {.name = "DirectedInterleaveDataset",
       .signature = "selector_input_dataset: variant, "
                    "data_input_datasets: N*variant -> handle: variant",
       .attrs = {{"stop_on_empty_dataset", false}}},
      MakeChoose);
});

}  // namespace
}  // namespace tfn::data

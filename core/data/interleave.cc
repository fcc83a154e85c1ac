// Datasets that make a dataset of each element, and give the elements of those.

#include <deque>

#include "core/data/background.h"
#include "core/data/function.h"
#include "core/data/kit.h"
#include "core/runtime/devices.h"

namespace tfn::data {
namespace {

struct Interleaving {
  ElementFunctionPtr function;
  int64_t cycle_length = 1;
  int64_t block_length = 1;
  bool is_parallel = false;      // Each open dataset then has a thread.
  bool is_cycle_chosen = false;  // By tracefn, for this machine.
};

class InterleaveIterator final : public Iterator {
 public:
  InterleaveIterator(const Context& context, const Dataset& input,
                     const Interleaving& plan)
      : input_(input.Iterate(context)),
        plan_(plan),
        roots_(context.roots),
        cycle_length_(plan.cycle_length) {}

 private:
  // The dataset of one element. It is saved as that element, and made again.
  struct Inner {
    absl::Status error;  // In place of the rest.
    Element argument;
    int64_t index = 0;
    IteratorPtr iterator;
  };

  absl::StatusOr<bool> Produce(Element& out) override {
    constexpr int64_t kOpenedEarly = 2;
    while (true) {
      while (plan_.is_parallel && !has_input_ended_ &&
             open_ + std::ssize(waiting_) < cycle_length_ + kOpenedEarly) {
        TFN_RETURN_IF_ERROR(OpenNext());
      }
      if (at_ == std::ssize(cycle_)) cycle_.emplace_back();
      Inner& inner = cycle_[at_];
      if (inner.iterator == nullptr) {
        if (waiting_.empty()) TFN_RETURN_IF_ERROR(OpenNext());
        if (waiting_.empty()) {
          if (open_ == 0) return false;
          at_ = (at_ + 1) % std::ssize(cycle_);
          continue;
        }
        inner = std::move(waiting_.front());
        waiting_.pop_front();
        TFN_RETURN_IF_ERROR(std::exchange(inner.error, {}));
        ++open_;
      }
      TFN_ASSIGN_OR_RETURN(const bool found, inner.iterator->Next(out));
      if (!found) {
        inner = {};
        --open_;
      }
      if (!found || ++taken_ >= plan_.block_length) {
        taken_ = 0;
        if (++at_ == cycle_length_) at_ = 0;
      }
      if (found) return true;
    }
  }

  // Adds the next dataset, or the error in its place, to those that wait.
  absl::Status OpenNext() {
    Inner inner;
    const absl::StatusOr<bool> found = input_->Next(inner.argument);
    if (found.ok() && !*found) {
      has_input_ended_ = true;
      return absl::OkStatus();
    }
    inner.error = found.status();
    if (found.ok()) {
      inner.index = next_index_++;
      inner.error = Open(inner);
    }
    if (IsInterruption(inner.error)) return inner.error;
    if (!inner.error.ok()) inner.argument.clear();
    if (inner.error.ok() && plan_.is_parallel)
      static_cast<Background&>(*inner.iterator).Start();
    waiting_.push_back(std::move(inner));
    return absl::OkStatus();
  }

  absl::Status Open(Inner& inner) const {
    Element results;
    TFN_RETURN_IF_ERROR(
        plan_.function->Call(inner.argument, roots_, inner.index, results));
    if (results.size() != 1)
      return TypeError("the function must give one dataset");
    TFN_ASSIGN_OR_RETURN(const Dataset dataset, Dataset::Of(results[0]));
    inner.iterator = dataset.Iterate({roots_.With(~inner.index)});
    if (!plan_.is_parallel) return absl::OkStatus();
    inner.iterator = std::make_unique<Background>(
        std::move(inner.iterator),
        Background::Options{
            .ahead = 2 * std::min(plan_.block_length, kMaxCount / 2),
            .calls_host = dataset.recipe().calls_host});
    return absl::OkStatus();
  }

  void TransferInner(State& state, Inner& inner) const {
    bool is_open = inner.iterator != nullptr;
    state.Error(inner.error);
    state.Bool(is_open);
    if (!is_open) return;
    state.Tensors(inner.argument);
    state.Int(inner.index);
    if (state.is_restoring() && state.ok()) state.Fail(Open(inner));
    if (state.ok()) inner.iterator->Transfer(state);
  }

  void TransferFields(State& state) override {
    state.Expect("the cycle_length",
                 plan_.is_cycle_chosen ? kAutotune : cycle_length_);
    state.Expect("the block_length", plan_.block_length);
    state.Expect("an interleave",
                 plan_.is_parallel ? "parallel" : "sequential");
    state.Int(cycle_length_, 1,
              std::max(cycle_length_, Background::kMaxThreads));
    state.Int(next_index_);
    state.Int(taken_, 0, plan_.block_length - 1);
    const auto transfer = [&](Inner& inner) { TransferInner(state, inner); };
    state.Each(cycle_, transfer);
    state.Each(waiting_, transfer);
    state.Int(at_, 0, std::min(std::ssize(cycle_), cycle_length_ - 1));
    open_ = std::ranges::count_if(
        cycle_, [](const Inner& inner) { return inner.iterator != nullptr; });
    const auto is_blank = [](const Inner& inner) {
      return inner.error.ok() == (inner.iterator == nullptr);
    };
    if (std::ssize(cycle_) > cycle_length_ ||
        std::ranges::any_of(waiting_, is_blank))
      state.Fail(absl::DataLossError("a saved interleave is damaged"));
    input_->Transfer(state);
  }

  const IteratorPtr input_;
  const Interleaving& plan_;
  const DrawRoots roots_;
  int64_t cycle_length_;
  std::vector<Inner> cycle_;   // It grows to that length.
  std::deque<Inner> waiting_;  // For a free place in the cycle.
  int64_t at_ = 0;
  int64_t taken_ = 0;  // From the dataset there, in this block.
  int64_t open_ = 0;   // The places that are not free.
  int64_t next_index_ = 0;
  bool has_input_ended_ = false;
};

absl::StatusOr<Recipe> MakeInterleave(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
  Interleaving plan;
  TFN_ASSIGN_OR_RETURN(plan.cycle_length,
                       CountAt(c, 1, "cycle_length", 1, kAutotune));
  TFN_ASSIGN_OR_RETURN(plan.block_length, CountAt(c, 2, "block_length", 1));
  TFN_ASSIGN_OR_RETURN(const int64_t calls,
                       CountAt(c, 3, "num_parallel_calls", 1, kAutotune));
  TFN_ASSIGN_OR_RETURN(plan.function, ElementFunction::Of(c, 4));
  plan.is_cycle_chosen = plan.cycle_length == kAutotune;
  if (plan.is_cycle_chosen) {
    TFN_ASSIGN_OR_RETURN(const int64_t cores, ThreadCount());
    plan.cycle_length =
        std::min({calls > 1 ? calls : cores, cores, Background::kMaxThreads});
  }
  plan.is_parallel = calls != 1 &&
                     plan.cycle_length <= Background::kMaxThreads &&
                     !plan.function->must_keep_order();
  return RecipeOf<InterleaveIterator>(kUnknownCardinality, input,
                                      std::move(plan));
}

const Registration kRegistration([] {
  DefineDataset(
      {.name = "FlatMapDataset",
       .signature = "input_dataset: variant, other_arguments: *Targuments "
                    "-> handle: variant",
       .attrs = {{"f", AttrKind::kGraph}}},
      [](HostContext& c) -> absl::StatusOr<Recipe> {
        TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
        TFN_ASSIGN_OR_RETURN(const auto f, ElementFunction::Of(c, 1));
        return RecipeOf<InterleaveIterator>(kUnknownCardinality, input,
                                            Interleaving{f});
      });
  DefineDataset({.name = "InterleaveDataset",
                 .signature = "input_dataset: variant, cycle_length: int64, "
                              "block_length: int64, num_parallel_calls: int64, "
                              "other_arguments: *Targuments -> handle: variant",
                 .attrs = {{"f", AttrKind::kGraph}}},
                MakeInterleave);
});

}  // namespace
}  // namespace tfn::data

#include "core/data/dataset.h"

#include <algorithm>
#include <new>

#include "core/data/function.h"
#include "core/data/pace.h"
#include "core/ops/kit/op_kit.h"
#include "core/tensor/memory_limit.h"
#include "core/threads/cancel.h"
#include "core/threads/interrupted.h"

namespace tfn::data {
namespace {

// Iterators are made, advanced and freed by recursion.
constexpr int kMaxDepth = 2000;

class ListIterator final : public Iterator {
 public:
  explicit ListIterator(const std::vector<Element>& elements)
      : elements_(elements) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    if (next_ == std::ssize(elements_)) return false;
    out = elements_[next_++];
    return true;
  }
  void TransferFields(State& state) override {
    state.Expect("the number of elements", std::ssize(elements_));
    state.Int(next_, 0, std::ssize(elements_));
  }

  const std::vector<Element>& elements_;
  int64_t next_ = 0;
};

}  // namespace

// Ops with the same seed draw the same numbers in each input, as an image and
// its mask need.
Context Context::ForInput(uint64_t input) const {
  return {{MixSeeds(roots.unseeded, input), roots.seeded}, epochs, passes};
}

absl::StatusOr<bool> Iterator::Next(Element& out) try {
  constexpr uint32_t kCallsPerPoll = 16;
  out.clear();
  if (has_ended_) return false;
  if (++calls_ % kCallsPerPoll == 0) TFN_RETURN_IF_ERROR(Pace::Poll());
  absl::StatusOr<bool> found = Produce(out);
  has_ended_ = found.ok() && !*found;
  return found;
} catch (const std::bad_alloc&) {
  return OutOfMemory("an element of a dataset");
} catch (const absl::BadStatusOrAccess& failure) {  // From Tensor::Of.
  return failure.status();
}

void Iterator::Transfer(State& state) {
  if (dataset_) state.Expect("a step", Dataset::Of(dataset_)->name());
  state.Bool(has_ended_);
  if (state.ok()) TransferFields(state);
}

Dataset::Dataset(std::string_view name, Recipe recipe, int depth)
    : handle_(Tensor::Holding(
          std::make_unique<Object>(name, std::move(recipe), depth))) {}

absl::StatusOr<Dataset> Dataset::Of(const Tensor& handle) {
  TFN_RETURN_IF_ERROR(handle.checked_object<Object>().status());
  return Dataset(handle);
}

Recipe Recipe::OfElements(std::vector<Element> elements) {
  const auto all =
      std::make_shared<const std::vector<Element>>(std::move(elements));
  return {.iterate =
              [list = all.get()](const Context&) {
                return std::make_unique<ListIterator>(*list);
              },
          .cardinality = std::ssize(*all),
          .elements = all};
}

Dataset Dataset::OfElements(std::vector<Element> elements) {
  return {"ListDataset", Recipe::OfElements(std::move(elements))};
}

IteratorPtr Dataset::Iterate(const Context& context) const {
  IteratorPtr iterator = recipe().iterate(context.ForInput(~uint64_t{0}));
  iterator->dataset_ = handle_;
  return iterator;
}

Context Dataset::NewContext() const {
  return {.roots = {DrawSeed(),
                    MixSeeds(GlobalSeed().value_or(-1), object().contexts++)}};
}

void DefineDataset(OpDef op,
                   std::function<absl::StatusOr<Recipe>(HostContext&)> make) {
  if (op.kind != OpKind::kFile) op.kind = OpKind::kDataset;
  op.types.push_back({"Targuments", kAnyDType});
  op.infer = [check = std::move(op.infer)](InferContext& c) {
    static_cast<TensorSpec&>(c.output()) = Dataset::Spec();
    return check ? check(c) : absl::OkStatus();
  };
  op.run_on_host = [make = std::move(make)](HostContext& c) -> absl::Status {
    int depth = 0;
    for (int i = 0; i < c.num_inputs(); ++i) {
      if (c.input(i).dtype() != DType::kVariant) continue;
      if (const auto input = Dataset::Of(c.input(i)); input.ok())
        depth = std::max(depth, input->depth() + 1);
    }
    if (depth > kMaxDepth) {
      return InvalidArgument("a dataset cannot be built in more than ",
                             kMaxDepth,
                             " steps. To join many, put them in a list for "
                             "from_tensor_slices, and use flat_map.");
    }
    TFN_ASSIGN_OR_RETURN(Recipe recipe, make(c));
    recipe.calls_host |= CallsHost(c);
    return c.Output(
        Dataset(c.node().op->name, std::move(recipe), depth).handle());
  };
  op.gradient = NoGradient;
  op.batch = BatchRowByRow;
  RegisterOp(std::move(op));
}

bool IsInterruption(const absl::Status& status) {
  return absl::IsCancelled(status) || absl::IsAborted(status) ||
         absl::IsDeadlineExceeded(status) || CameFromInterrupt(status) ||
         (!status.ok() && !CancelScope::Reason().ok());
}

}  // namespace tfn::data

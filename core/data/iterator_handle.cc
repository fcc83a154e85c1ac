#include "core/data/iterator_handle.h"

#include <utility>
#include <vector>

#include "core/data/function.h"
#include "core/data/pace.h"
#include "core/ops/kit/op_kit.h"
#include "core/threads/cancel.h"

namespace tfn::data {
namespace {

constexpr char kStateKey[] = "_STATE";

uint32_t ThreadNumber() {
  static constinit std::atomic<uint32_t> last = 0;
  static constinit thread_local uint32_t own = 0;
  return own != 0 ? own : own = ++last;
}

void TransferHead(State& state, Context& context,
                  std::optional<Element>& peeked) {
  state.Word(context.roots.unseeded);
  state.Word(context.roots.seeded);
  bool has_peeked = peeked.has_value();
  state.Bool(has_peeked);
  if (has_peeked) state.Tensors(peeked ? *peeked : peeked.emplace());
}

}  // namespace

// No Mutex, since the user's code runs meanwhile.
class IteratorHandle::Turn {
 public:
  explicit Turn(IteratorHandle& handle) : user_(handle.user_) {
    const uint64_t self = uint64_t{ForkCount()} << 32 | ThreadNumber();
    uint64_t other = 0;
    if (user_.compare_exchange_strong(other, self)) [[likely]]
      return;
    if (static_cast<uint32_t>(other) == ThreadNumber()) {
      status_ = FailedPrecondition(
          "an iterator cannot be used by code that its own dataset runs");
    } else if (other >> 32 != ForkCount()) {
      status_ = LostInFork();
    } else {
      status_ = PollUntil([&] {
        other = 0;
        return user_.compare_exchange_strong(other, self);
      });
    }
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (status_.ok()) user_.store(0, std::memory_order_release);
  }

  const absl::Status& status() const { return status_; }

 private:
  Pace pace_;
  std::atomic<uint64_t>& user_;
  absl::Status status_;
};

IteratorHandle::IteratorHandle(Dataset dataset)
    : StatefulObject(kTag),
      dataset_(std::move(dataset)),
      context_(dataset_.NewContext()),
      iterator_(dataset_.Iterate(context_)) {}

IteratorHandle::~IteratorHandle() {
  // Only a thread that a fork left behind can still have its turn.
  if (user_ != 0) std::ignore = iterator_.release();
}

absl::StatusOr<bool> IteratorHandle::Next(Element& out) {
  Turn turn(*this);
  TFN_RETURN_IF_ERROR(turn.status());
  if (!peeked_) return iterator_->Next(out);
  out = *std::exchange(peeked_, std::nullopt);
  return true;
}

absl::StatusOr<bool> IteratorHandle::HasNext() {
  Turn turn(*this);
  TFN_RETURN_IF_ERROR(turn.status());
  if (peeked_) return true;
  Element element;
  TFN_ASSIGN_OR_RETURN(const bool found, iterator_->Next(element));
  if (found) peeked_ = std::move(element);
  return found;
}

absl::StatusOr<StatefulObject::State> IteratorHandle::SaveState() {
  Turn turn(*this);
  TFN_RETURN_IF_ERROR(turn.status());
  data::State state;
  TransferHead(state, context_, peeked_);
  iterator_->Transfer(state);
  absl::StatusOr<std::string> bytes = std::move(state).Finish();
  TFN_RETURN_IF_ERROR(Prefixed("cannot save an iterator", bytes.status()));
  TFN_ASSIGN_OR_RETURN(Tensor saved, Tensor::Allocate(DType::kString, {}));
  saved.mutable_elements<std::string>()[0] = *std::move(bytes);
  return StatefulObject::State{{kStateKey, std::move(saved)}};
}

absl::Status IteratorHandle::RestoreState(const StatefulObject::State& saved) {
  const auto found = saved.find(kStateKey);
  if (found == saved.end() || found->second.dtype() != DType::kString ||
      found->second.rank() != 0) {
    return FailedPrecondition(
        "cannot restore an iterator: its state was not saved by tracefn");
  }
  Turn turn(*this);
  TFN_RETURN_IF_ERROR(turn.status());
  data::State state(found->second.elements<std::string>()[0]);
  Context context;
  std::optional<Element> peeked;
  TransferHead(state, context, peeked);
  IteratorPtr iterator;
  if (state.ok()) (iterator = dataset_.Iterate(context))->Transfer(state);
  TFN_RETURN_IF_ERROR(Prefixed("cannot restore an iterator",
                               std::move(state).Finish().status()));
  context_ = std::move(context);
  peeked_ = std::move(peeked);
  iterator_ = std::move(iterator);
  return absl::OkStatus();
}

namespace {

absl::Status InferGetNext(InferContext& c) {
  const auto& shapes = c.attr<std::vector<PartialShape>>("output_shapes");
  if (shapes.size() != c.outputs().size())
    return InvalidArgument("there must be a shape for each dtype");
  for (int i = 0; i < std::ssize(shapes); ++i) {
    TensorSpec& spec = c.output(i);
    spec =
        spec.is_handle() ? Dataset::Spec() : TensorSpec{spec.dtype, shapes[i]};
  }
  return absl::OkStatus();
}

absl::Status RunGetNext(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(IteratorHandle* const iterator,
                       c.input(0).checked_object<IteratorHandle>());
  Element element;
  TFN_ASSIGN_OR_RETURN(const bool found, iterator->Next(element));
  if (!found) return absl::OutOfRangeError("End of sequence");
  const std::vector<ValueInfo>& outputs = c.node().outputs;
  const auto fits = [](const TensorSpec& spec, const Tensor& tensor) {
    return spec.Covers(tensor);
  };
  if (!std::ranges::equal(outputs, element, fits)) {
    return CheckElement(element,
                        std::vector<TensorSpec>(outputs.begin(), outputs.end()),
                        "the element");
  }
  std::ranges::move(element, c.outputs().begin());
  return absl::OkStatus();
}

void Define(OpDef op) {
  op.kind = OpKind::kDataset;
  op.gradient = NoGradient;
  op.batch = BatchRowByRow;
  RegisterOp(std::move(op));
}

const Registration kRegistration([] {
  Define({.name = "NewIterator",
          .signature = "dataset: variant -> iterator: resource",
          .effect = Effect::kWrites,
          .infer =
              [](InferContext& c) {
                static_cast<TensorSpec&>(c.output()) = IteratorHandle::Spec();
                return absl::OkStatus();
              },
          .run_on_host = [](HostContext& c) -> absl::Status {
            TFN_ASSIGN_OR_RETURN(Dataset dataset, Dataset::Of(c.input(0)));
            return c.Output(Tensor::Holding(
                std::make_unique<IteratorHandle>(std::move(dataset))));
          }});
  Define({.name = "IteratorHasNext",
          .signature = "iterator: resource -> has_next: bool",
          .effect = Effect::kWrites,
          .infer = InferScalars,
          .run_on_host = [](HostContext& c) -> absl::Status {
            TFN_ASSIGN_OR_RETURN(IteratorHandle* const iterator,
                                 c.input(0).checked_object<IteratorHandle>());
            TFN_ASSIGN_OR_RETURN(const bool found, iterator->HasNext());
            return c.Output(Tensor::Scalar(found));
          }});
  Define({.name = "IteratorGetNext",
          .signature = "iterator: resource -> components: *output_types",
          .types = {{"output_types", kData | SetOf(DType::kVariant)}},
          .attrs = {{"output_types", AttrKind::kDTypes},
                    {"output_shapes", AttrKind::kShapes}},
          .effect = Effect::kWrites,
          .infer = InferGetNext,
          .run_on_host = RunGetNext});
  Define({.name = "DatasetCardinality",
          .signature = "input_dataset: variant -> cardinality: int64",
          .infer = InferScalars,
          .run_on_host = [](HostContext& c) -> absl::Status {
            TFN_ASSIGN_OR_RETURN(const Dataset dataset,
                                 Dataset::Of(c.input(0)));
            return c.Output(Tensor::Scalar(dataset.cardinality()));
          }});
});

}  // namespace
}  // namespace tfn::data

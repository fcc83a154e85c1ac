#include "core/runtime/runner/bursts.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/compile/graph_layout.h"
#include "core/compile/lower_control_flow.h"
#include "core/graph/infer.h"
#include "core/runtime/runner/device_scope.h"
#include "core/runtime/runner/scratch.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"
#include "core/threads/long_work.h"
#include "core/threads/mutex.h"

namespace tfn {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kBurstSeconds = 0.02;
// A burst copies the state that it changes, which must stay a small part of it.
constexpr double kSecondsPerByte = 4e-9;
constexpr int64_t kMaxGrowth = 256;
constexpr int64_t kMaxIterations = 1 << 30;

// While, with the count of iterations before its inputs and outputs. No file
// and no trace holds it, so it is not registered.
const OpDef& BurstOp() {
  static const OpDef* const op = [] {
    auto* const burst = new OpDef(*FindOp("While"));
    burst->infer = [](InferContext& c) {
      for (int i = 0; i < c.num_inputs(); ++i) {
        c.output(i) = {static_cast<const TensorSpec&>(c.input(i))};
      }
      return absl::OkStatus();
    };
    burst->lower = [](LowerContext& c) {
      return LowerBurst(c, *c.attr<GraphPtr>("cond"),
                        *c.attr<GraphPtr>("body"));
    };
    return burst;
  }();
  return *op;
}

// Its outputs are those of its one node that the loop changes.
std::unique_ptr<Graph> BurstGraph(const Graph& outer, const Node& loop) {
  const Graph& body = *loop.attr<GraphPtr>("body");
  auto graph = std::make_unique<Graph>(outer.name());
  graph->AddInput({{DType::kInt32, PartialShape::Scalar()}});
  std::vector<Edge> outputs(1);
  for (int32_t i = 0; i < std::ssize(loop.inputs); ++i) {
    if (body.InputBehind(body.outputs()[i]) == i) {
      graph->AddInput(outer.info(loop.inputs[i]));
    } else {
      graph->AddInput({static_cast<const TensorSpec&>(loop.outputs[i])});
      outputs.push_back({.index = i + 1});
    }
  }
  const Node* const node =
      graph
          ->AddNode(BurstOp(), graph->inputs(), loop.named_attrs(),
                    {loop.origin.name, loop.origin.source, loop.device})
          .value();
  for (Edge& output : outputs) output.node = node->id;
  graph->SetOutputs(std::move(outputs));
  return graph;
}

// The inputs of a burst's graph. They are lent, so a failure leaves them whole.
Scratch<Argument> LendAll(const Tensor& count, absl::Span<const Tensor> state) {
  Scratch<Argument> inputs(1 + state.size(), Argument::Lend(count));
  std::ranges::transform(state, inputs.begin() + 1, Argument::Lend);
  return inputs;
}

double BytesOf(const Tensor& value) {
  const auto* const list = value.object_if<TensorList>();
  if (list == nullptr) return static_cast<double>(value.bytes());
  return static_cast<double>(list->length() *
                             NumElements(list->element_shape()) *
                             SizeOf(list->dtype()));
}

}  // namespace

Bursts::Bursts(const Graph& outer, const Node& loop)
    : graph_(BurstGraph(outer, loop)), cache_(*graph_, 0) {}

absl::StatusOr<bool> Bursts::Run(absl::Span<Tensor> state) {
  LongWork work;
  work.Begin();
  TFN_RETURN_IF_ERROR(Upload(state));
  const int64_t expected_failure =
      last_failure_.load(std::memory_order_relaxed);
  int64_t done = 0;
  int64_t iterations = 1;
  // How long a burst is may vary from run to run, but which iterations are left
  // to the host must not, since their last bits may differ.
  for (int64_t growth = kMaxGrowth;;) {
    if (done <= expected_failure) {
      iterations = std::clamp<int64_t>(expected_failure - done, 1, iterations);
    }
    const Clock::time_point start = Clock::now();
    const absl::StatusOr<int64_t> left = RunOne(iterations, state);
    if (!left.ok()) {
      // Any other error is not the data's, and would not come again.
      if (!absl::IsInvalidArgument(left.status())) return left.status();
      if (iterations == 1) {
        last_failure_.store(done, std::memory_order_relaxed);
        return false;
      }
      iterations = 1;
      growth = 2;
      continue;
    }
    if (*left != 0) return *left > 0;
    done += iterations;
    double seconds = kBurstSeconds;
    for (Edge output : absl::MakeConstSpan(graph_->outputs()).subspan(1)) {
      seconds += BytesOf(state[output.index - 1]) * kSecondsPerByte;
    }
    const std::chrono::duration<double> took = Clock::now() - start;
    if (took.count() > kBurstSeconds / 2) Mutex::LetWaitersIn();
    const double factor =
        std::min(seconds / took.count(), static_cast<double>(growth));
    iterations = std::clamp<int64_t>(
        static_cast<int64_t>(static_cast<double>(iterations) * factor), 1,
        kMaxIterations);
  }
}

absl::Status Bursts::Upload(absl::Span<Tensor> state) const {
  TFN_ASSIGN_OR_RETURN(const Device* const device, CurrentDevice());
  Memory* const memory = device->memory();
  for (size_t i = 0; memory != nullptr && i < state.size(); ++i) {
    // A few integers may be counters or decide shapes, which the host needs.
    if (graph_->info(graph_->inputs()[i + 1]).constant ||
        (!IsInexact(state[i].dtype()) && state[i].num_elements() <= kMaxRank)) {
      continue;
    }
    TFN_ASSIGN_OR_RETURN(state[i], state[i].In(memory));
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Bursts::RunOne(int64_t iterations,
                                       absl::Span<Tensor> state) {
  const Tensor count = Tensor::Scalar(static_cast<int32_t>(iterations));
  const Scratch<Argument> inputs = LendAll(count, state);
  Scratch<Tensor> outputs(graph_->outputs().size());
  Slots slots(GraphLayout::Of(*graph_), inputs, absl::MakeSpan(outputs));
  TFN_ASSIGN_OR_RETURN(const int32_t end, cache_.Run(slots));
  if (end == 0) return -1;
  for (size_t k = 1; k < outputs.size(); ++k)
    state[graph_->outputs()[k].index - 1] = std::move(outputs[k]);
  TFN_ASSIGN_OR_RETURN(const Tensor left, outputs[0].In(nullptr));
  return left.elements<int32_t>()[0];
}

absl::StatusOr<SegmentCache::SegmentPtr> Bursts::LastUsed(
    absl::Span<const Tensor> known) {
  const Tensor count;
  const Scratch<Argument> inputs = LendAll(count, known);
  Slots slots(GraphLayout::Of(*graph_), inputs, {});
  slots.Expand();
  return cache_.LastUsed(slots);
}

}  // namespace tfn

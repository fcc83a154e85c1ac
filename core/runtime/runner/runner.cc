#include "core/runtime/runner/runner.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <new>
#include <optional>
#include <utility>

#include "core/compile/graph_layout.h"
#include "core/graph/controlled_graphs.h"
#include "core/runtime/indented.h"
#include "core/runtime/inspect/profiler.h"
#include "core/runtime/runner/bursts.h"
#include "core/runtime/runner/device_scope.h"
#include "core/runtime/runner/host_context.h"
#include "core/runtime/runner/scratch.h"
#include "core/runtime/runner/segment_cache.h"
#include "core/tensor/memory_limit.h"
#include "core/threads/cancel.h"
#include "core/threads/float_mode.h"
#include "core/threads/stack.h"

namespace tfn {
namespace {

// What is in `place`, which is made first if need be. Takes no lock.
template <typename T, typename... Args>
T& MadeOnce(std::atomic<T*>& place, const Args&... args) {
  T* made = place.load(std::memory_order_acquire);
  if (made != nullptr) [[likely]]
    return *made;
  auto fresh = std::make_unique<T>(args...);
  return place.compare_exchange_strong(made, fresh.get()) ? *fresh.release()
                                                          : *made;
}

// What a graph keeps between its calls. Thread-safe.
class Runner : public Graph::Attachment {
 public:
  static constexpr Graph::Slot kSlot = Graph::kRunnerSlot;

  explicit Runner(const Graph& graph)
      : graph_(graph),
        layout_(GraphLayout::Of(graph)),
        step_count_(static_cast<int32_t>(layout_.steps().size())),
        caches_(step_count_),
        bursts_(step_count_),
        may_run_long_(graph.has_loop() || step_count_ > kManySteps) {
    for (int32_t k = 0; k < std::ssize(graph.outputs()); ++k) {
      if (layout_.slot(graph.outputs()[k]) != layout_.output_slot(k))
        copied_outputs_.push_back(k);
    }
    if (step_count_ == 0 || layout_.steps()[0].host_reason != nullptr) return;
    const StepRange& first = CacheAt(0).range();
    is_one_range_ = first.end == step_count_;
    first_reads_all_inputs_ =
        std::ssize(first.inputs) ==
        std::ranges::count_if(graph.inputs(), [&](Edge input) {
          return !graph.info(input).constant;
        });
  }

  ~Runner() override {
    for (const auto& cache : caches_) delete cache.load();
    for (const auto& bursts : bursts_) delete bursts.load();
  }

  absl::Status Run(absl::Span<const Argument> inputs,
                   absl::Span<Tensor> outputs, const InputCheck* check) {
    Interrupts::Watch watch;
    if (may_run_long_) watch.Begin();
    TFN_RETURN_IF_ERROR(CheckCancel());
    // Otherwise the first segment's key can stand in for the check.
    if (check != nullptr && !first_reads_all_inputs_)
      TFN_RETURN_IF_ERROR((*std::exchange(check, nullptr))());
    Slots slots(layout_, inputs, outputs);
    if (!is_one_range_) slots.Expand();
    for (int32_t step = 0; step < step_count_;) {
      if (step > 0) TFN_RETURN_IF_ERROR(CheckCancel());
      const DefaultFloatMode mode;  // A callback may have changed it.
      int32_t end = step;
      if (layout_.steps()[step].host_reason == nullptr) {
        SegmentCache& cache = CacheAt(step);
        TFN_ASSIGN_OR_RETURN(end,
                             cache.Run(slots, std::exchange(check, nullptr)));
        if (end == step_count_) break;
        for (const int32_t slot : cache.range().inputs) {
          if (layout_.last_use(slot) < end) slots[slot] = Tensor();
        }
      }
      if (end == step) TFN_RETURN_IF_ERROR(RunOnHost(end++, slots));
      step = end;
    }
    for (const int32_t k : copied_outputs_)
      slots[layout_.output_slot(k)] = ValueOf(graph_.outputs()[k], slots);
    slots.Finish(outputs);
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Explain(absl::Span<const Tensor> known) {
    std::vector<Argument> inputs;
    for (const Tensor& input : known) inputs.push_back(Argument::Lend(input));
    Slots slots(layout_, inputs, {});
    slots.Expand();
    std::string out;
    for (int32_t step = 0; step < step_count_;) {
      const char* const reason = layout_.steps()[step].host_reason;
      TFN_ASSIGN_OR_RETURN(step, reason != nullptr
                                     ? ExplainHostStep(step, reason, slots, out)
                                     : ExplainSegment(step, slots, out));
    }
    return out.empty() ? "nothing to compute\n" : out;
  }

 private:
  static constexpr int32_t kManySteps = 1024;

  SegmentCache& CacheAt(int32_t step) {
    return MadeOnce(caches_[step], graph_, step);
  }

  const Tensor& ValueOf(Edge edge, const Slots& slots) const {
    const int32_t slot = layout_.slot(edge);
    return slot == GraphLayout::kNoSlot ? graph_.info(edge).constant
                                        : slots.tensor(slot);
  }

  // Null unless the step is a loop that might run in bursts.
  Bursts* BurstsAt(int32_t step) {
    const auto [node, host_reason] = layout_.steps()[step];
    return host_reason == nullptr && node->op->kind == OpKind::kLoop
               ? &MadeOnce(bursts_[step], graph_, *node)
               : nullptr;
  }

  [[gnu::noinline]] absl::Status RunOnHost(int32_t step, Slots& slots) {
    TFN_RETURN_IF_ERROR(CheckStack());
    const Node& node = *layout_.steps()[step].node;
    const ProfileSpan span(
        [&] { return Activity{Work::kHost, node.op->name, "", &node.origin}; });
    Scratch<Tensor> held(node.inputs.size());
    Scratch<Argument> inputs(node.inputs.size());
    for (size_t i = 0; i < held.size(); ++i) {
      held[i] = ValueOf(node.inputs[i], slots);
      inputs[i] = Argument::Give(held[i]);
    }
    for (Edge input : node.inputs) {
      const int32_t slot = layout_.slot(input);
      if (slot != GraphLayout::kNoSlot && layout_.last_use(slot) == step) {
        slots[slot] = Tensor();
      }
    }
    Scratch<Tensor> outputs(node.outputs.size());
    std::optional<DeviceScope> scope;
    if (node.device != nullptr) scope.emplace(node.device);
    bool is_done = false;
    if (Bursts* const bursts = BurstsAt(step)) {
      TFN_ASSIGN_OR_RETURN(is_done, bursts->Run(absl::MakeSpan(held)));
    }
    HostContext context(node, inputs, absl::MakeSpan(outputs));
    if (is_done) {
      std::ranges::move(held, outputs.begin());
    } else if (absl::Status status = node.op->run_on_host(context);
               !status.ok()) {
      // An error in a nested graph names its own node.
      return node.graphs().empty() ? Prefixed(node.origin.ToString(), status)
                                   : status;
    }
    for (int32_t i = 0; i < std::ssize(outputs); ++i) {
      const int32_t slot = layout_.slot({node.id, i});
      if (slot != GraphLayout::kNoSlot) slots[slot] = std::move(outputs[i]);
    }
    return absl::OkStatus();
  }

  // These two return the next step.
  absl::StatusOr<int32_t> ExplainHostStep(int32_t step, std::string_view reason,
                                          const Slots& slots,
                                          std::string& out) {
    const Node& node = *layout_.steps()[step].node;
    // Of the node's inputs, only handles stay the same in its graphs.
    std::vector<Tensor> handles;
    for (Edge edge : node.inputs) {
      const bool is_handle = graph_.info(edge).dtype == DType::kResource;
      handles.push_back(is_handle ? slots[layout_.slot(edge)] : Tensor());
    }
    SegmentCache::SegmentPtr burst;
    if (Bursts* const bursts = BurstsAt(step)) {
      TFN_ASSIGN_OR_RETURN(burst, bursts->LastUsed(handles));
    }
    const bool has_bursts = burst != nullptr && burst->end() > 0;
    if (burst != nullptr && !has_bursts) reason = burst->stop_reason();
    absl::StrAppend(&out, has_bursts ? "in bursts: " : "on the host: ",
                    node.origin.ToString(), " (", reason, ")\n");
    if (has_bursts) {
      out += Indented(burst->Explain(), 2);
      return step + 1;
    }
    for (const GraphPtr& nested : ControlledGraphs(node)) {
      // A nested graph takes the node's last inputs.
      const auto inputs =
          absl::MakeConstSpan(handles).last(nested->inputs().size());
      TFN_ASSIGN_OR_RETURN(const std::string text,
                           ExplainGraph(*nested, inputs));
      out += Indented(text, 2);
    }
    return step + 1;
  }

  absl::StatusOr<int32_t> ExplainSegment(int32_t step, Slots& slots,
                                         std::string& out) {
    SegmentCache& cache = CacheAt(step);
    TFN_ASSIGN_OR_RETURN(const SegmentCache::SegmentPtr segment,
                         cache.LastUsed(slots));
    const auto count = [](int32_t n) {
      return absl::StrCat(n, n == 1 ? " op" : " ops");
    };
    if (segment == nullptr) {
      absl::StrAppend(&out, "segment of ", count(cache.range().end - step),
                      ": compiled when a call gives its shapes\n");
      return cache.range().end;
    }
    const CompiledSegment& last = *segment;
    if (last.end() == step)
      return ExplainHostStep(step, last.stop_reason(), slots, out);
    absl::StrAppend(&out, "segment of ", count(last.end() - step), " ",
                    Indented(last.Explain(), 2).substr(2));
    if (const size_t versions = cache.size(); versions > 1)
      absl::StrAppend(&out, "  (the last used of ", versions, " versions)\n");
    if (!last.stop_reason().empty()) {
      absl::StrAppend(&out, "  ends before ",
                      layout_.steps()[last.end()].node->origin.ToString(), " (",
                      last.stop_reason(), ")\n");
    }
    return last.end();
  }

  const Graph& graph_;
  const GraphLayout& layout_;
  const int32_t step_count_;
  // For each step, made when a segment or a loop first starts there.
  std::vector<std::atomic<SegmentCache*>> caches_;
  std::vector<std::atomic<Bursts*>> bursts_;
  // The outputs that no step fills: inputs, constants and repeats.
  std::vector<int32_t> copied_outputs_;
  const bool may_run_long_;  // Even if none of its segments is heavy.
  bool is_one_range_ = false;
  bool first_reads_all_inputs_ = false;
};

}  // namespace

absl::Status RunGraph(const Graph& graph, absl::Span<const Argument> inputs,
                      absl::Span<Tensor> outputs,
                      std::optional<InputCheck> check) try {
  return graph.attachment<Runner>().Run(inputs, outputs,
                                        check ? &*check : nullptr);
} catch (const std::bad_alloc&) {
  return Prefixed(graph.name(), OutOfMemory());
} catch (const absl::BadStatusOrAccess& failure) {
  // From Tensor::Of, for a table whose size the data decided.
  return Prefixed(graph.name(), failure.status());
}

absl::StatusOr<std::string> ExplainGraph(const Graph& graph,
                                         absl::Span<const Tensor> inputs) {
  TFN_RETURN_IF_ERROR(CheckCancel());
  TFN_RETURN_IF_ERROR(CheckStack());
  const DefaultFloatMode mode;  // For the constants that compiling folds.
  while (true) {
    const absl::StatusOr<std::string> steps =
        graph.attachment<Runner>().Explain(inputs);
    if (steps.ok())
      return absl::StrCat(graph.name(), ":\n", Indented(*steps, 2));
    TFN_RETURN_IF_ERROR(CheckMayRepeat(steps.status()));
  }
}

}  // namespace tfn

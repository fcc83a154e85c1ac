#include "core/runtime/runner/runner.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <new>
#include <optional>
#include <utility>

#include "core/compile/graph_schedule.h"
#include "core/runtime/indented.h"
#include "core/runtime/inspect/profiler.h"
#include "core/runtime/runner/bursts.h"
#include "core/runtime/runner/device_scope.h"
#include "core/runtime/runner/host_context.h"
#include "core/runtime/runner/scratch.h"
#include "core/runtime/runner/shortcut.h"
#include "core/runtime/runner/site.h"
#include "core/tensor/memory_limit.h"
#include "core/threads/cancel.h"
#include "core/threads/float_mode.h"
#include "core/threads/stack.h"

namespace tfn {
namespace {

template <typename T, typename... Args>
T& MadeOnce(std::atomic<T*>& place, const Args&... args) {
  T* made = place.load(std::memory_order_acquire);
  if (made != nullptr) [[likely]]
    return *made;
  auto fresh = std::make_unique<T>(args...);
  return place.compare_exchange_strong(made, fresh.get()) ? *fresh.release()
                                                          : *made;
}

class Runner : public Graph::Attachment {
 public:
  static constexpr Graph::Slot kSlot = Graph::kRunnerSlot;

  explicit Runner(const Graph& graph)
      : graph_(graph),
        schedule_(GraphSchedule::Of(graph)),
        sites_(schedule_.steps().size()),
        bursts_(schedule_.steps().size()),
        may_run_long_(graph.has_loop() || sites_.size() > kManySteps) {
    for (Edge input : graph.inputs())
      input_slots_.push_back(schedule_.slot(input));
    if (sites_.empty() || schedule_.steps()[0].host_reason != nullptr) {
      shortcuts_.GiveUp();
    }
    std::vector<bool> seen(schedule_.slot_count());
    outputs_.resize(graph.outputs().size());
    for (size_t i = outputs_.size(); i-- > 0;) {
      const int32_t slot = schedule_.slot(graph.outputs()[i]);
      outputs_[i] = {slot, slot != GraphSchedule::kNoSlot && !seen[slot]};
      if (slot != GraphSchedule::kNoSlot) seen[slot] = true;
    }
  }

  ~Runner() override {
    for (const auto& site : sites_) delete site.load();
    for (const auto& bursts : bursts_) delete bursts.load();
  }

  template <typename Check>
  absl::Status Run(absl::Span<const Argument> inputs,
                   absl::Span<Tensor> outputs, const Check& check) {
    Interrupts::Watch watch;
    if (may_run_long_) watch.Begin();
    TFN_RETURN_IF_ERROR(CheckCancel());
    const Shortcut* const shortcut = shortcuts_.Find(inputs);
    if (shortcut == nullptr || !shortcut->sees_all_inputs()) {
      TFN_RETURN_IF_ERROR(check());
    }
    if (shortcut != nullptr) [[likely]] {
      std::optional<absl::Status> status = shortcut->Run(inputs, outputs);
      if (status && status->ok()) [[likely]]
        return absl::OkStatus();
      if (status) TFN_RETURN_IF_ERROR(CheckMayRepeat(*status));
    }
    return RunSteps(inputs, outputs);
  }

  [[gnu::noinline]] absl::Status RunSteps(absl::Span<const Argument> inputs,
                                          absl::Span<Tensor> outputs) {
    TFN_RETURN_IF_ERROR(CheckStack());
    Scratch<Tensor> slots(schedule_.slot_count());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (input_slots_[i] != GraphSchedule::kNoSlot)
        slots[input_slots_[i]] = inputs[i].tensor();
    }
    if (shortcuts_.may_learn()) {
      shortcuts_.Learn(SiteAt(0), inputs, slots.data());
    }
    for (const Argument& input : inputs) {
      if (input.given()) input.Take();
    }
    for (int32_t step = 0; step < std::ssize(sites_);) {
      if (step > 0) TFN_RETURN_IF_ERROR(CheckCancel());
      const DefaultFloatMode mode;  // A callback may have changed it.
      int32_t end = step;
      if (schedule_.steps()[step].host_reason == nullptr) {
        TFN_ASSIGN_OR_RETURN(end, SiteAt(step).Run(slots.data()));
      }
      if (end == step) TFN_RETURN_IF_ERROR(RunOnHost(end++, slots.data()));
      step = end;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto [slot, is_last] = outputs_[i];
      if (is_last) {
        outputs[i] = std::move(slots[slot]);
      } else {
        outputs[i] = slot == GraphSchedule::kNoSlot
                         ? graph_.info(graph_.outputs()[i]).constant
                         : slots[slot];
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Explain(absl::Span<const Tensor> inputs) {
    std::vector<Tensor> slots(schedule_.slot_count());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (input_slots_[i] != GraphSchedule::kNoSlot)
        slots[input_slots_[i]] = inputs[i];
    }
    std::string out;
    for (int32_t step = 0; step < std::ssize(sites_);) {
      const char* const reason = schedule_.steps()[step].host_reason;
      TFN_ASSIGN_OR_RETURN(step, reason != nullptr
                                     ? ExplainHostStep(step, reason, slots, out)
                                     : ExplainSite(step, slots, out));
    }
    return out.empty() ? "nothing to compute\n" : out;
  }

 private:
  static constexpr size_t kManySteps = 1024;

  struct Output {
    int32_t slot;
    bool is_last;  // Of those that read this slot.
  };

  Site& SiteAt(int32_t step) { return MadeOnce(sites_[step], graph_, step); }

  // Null unless the step is a loop that might run in bursts.
  Bursts* BurstsAt(int32_t step) {
    const auto [node, host_reason] = schedule_.steps()[step];
    return host_reason == nullptr && Bursts::Suits(*node)
               ? &MadeOnce(bursts_[step], graph_, *node)
               : nullptr;
  }

  absl::Status RunOnHost(int32_t step, Tensor* slots) {
    const Node& node = *schedule_.steps()[step].node;
    const ProfileSpan span(
        [&] { return Activity{Work::kHost, node.op->name, "", &node.origin}; });
    Scratch<Tensor> held(node.inputs.size());
    Scratch<Argument> inputs(node.inputs.size());
    for (size_t i = 0; i < held.size(); ++i) {
      const int32_t slot = schedule_.slot(node.inputs[i]);
      held[i] = slot == GraphSchedule::kNoSlot
                    ? graph_.info(node.inputs[i]).constant
                    : slots[slot];
      inputs[i] = Argument::Give(held[i]);
    }
    for (Edge input : node.inputs) {
      const int32_t slot = schedule_.slot(input);
      if (slot != GraphSchedule::kNoSlot && schedule_.last_use(slot) == step) {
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
      const int32_t slot = schedule_.slot({node.id, i});
      if (slot != GraphSchedule::kNoSlot) slots[slot] = std::move(outputs[i]);
    }
    return absl::OkStatus();
  }

  // These two return the next step.
  absl::StatusOr<int32_t> ExplainHostStep(int32_t step, std::string_view reason,
                                          const std::vector<Tensor>& slots,
                                          std::string& out) {
    const Node& node = *schedule_.steps()[step].node;
    // Of the node's inputs, only handles stay the same in its graphs.
    std::vector<Tensor> handles;
    for (Edge edge : node.inputs) {
      const bool is_handle = graph_.info(edge).dtype == DType::kResource;
      handles.push_back(is_handle ? slots[schedule_.slot(edge)] : Tensor());
    }
    Site::SegmentPtr burst;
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
    for (const GraphPtr& nested : node.graphs()) {
      // A nested graph takes the node's last inputs.
      const auto inputs =
          absl::MakeConstSpan(handles).last(nested->inputs().size());
      TFN_ASSIGN_OR_RETURN(const std::string text,
                           ExplainGraph(*nested, inputs));
      out += Indented(text, 2);
    }
    return step + 1;
  }

  absl::StatusOr<int32_t> ExplainSite(int32_t step, std::vector<Tensor>& slots,
                                      std::string& out) {
    Site& site = SiteAt(step);
    TFN_ASSIGN_OR_RETURN(const std::vector<Site::SegmentPtr> segments,
                         site.Segments(slots.data()));
    const auto count = [](int32_t n) {
      return absl::StrCat(n, n == 1 ? " op" : " ops");
    };
    if (segments.empty()) {
      absl::StrAppend(&out, "segment of ", count(site.stretch().end - step),
                      ": compiled when a call gives its shapes\n");
      return site.stretch().end;
    }
    const CompiledSegment& last = *segments.front();
    if (last.end() == step)
      return ExplainHostStep(step, last.stop_reason(), slots, out);
    absl::StrAppend(&out, "segment of ", count(last.end() - step), " ");
    std::string text;
    text += Indented(last.Explain(), 2);
    out += text.substr(2);
    if (segments.size() > 1) {
      absl::StrAppend(&out, "  (the last used of ", segments.size(),
                      " versions)\n");
    }
    if (!last.stop_reason().empty()) {
      absl::StrAppend(&out, "  ends before ",
                      schedule_.steps()[last.end()].node->origin.ToString(),
                      " (", last.stop_reason(), ")\n");
    }
    return last.end();
  }

  const Graph& graph_;
  const GraphSchedule& schedule_;
  std::vector<int32_t> input_slots_;
  std::vector<Output> outputs_;
  // For each step, once one starts there.
  std::vector<std::atomic<Site*>> sites_;
  std::vector<std::atomic<Bursts*>> bursts_;
  const bool may_run_long_;  // Even if no segment of it is heavy.
  Shortcuts shortcuts_;
};

template <typename Check>
absl::Status Run(const Graph& graph, absl::Span<const Argument> inputs,
                 absl::Span<Tensor> outputs, const Check& check) try {
  const DefaultFloatMode mode;
  return graph.attachment<Runner>().Run(inputs, outputs, check);
} catch (const std::bad_alloc&) {
  return Prefixed(graph.name(), OutOfMemory());
} catch (const absl::BadStatusOrAccess& failure) {
  // From Tensor::Of, for a table whose size the data decided.
  return Prefixed(graph.name(), failure.status());
}

}  // namespace

absl::Status RunGraph(const Graph& graph, absl::Span<const Argument> inputs,
                      absl::Span<Tensor> outputs) {
  return Run(graph, inputs, outputs, absl::OkStatus);
}

absl::Status RunGraph(const Graph& graph, absl::Span<const Argument> inputs,
                      absl::Span<Tensor> outputs,
                      absl::FunctionRef<absl::Status()> check) {
  return Run(graph, inputs, outputs, check);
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

// What Python needs to trace branches, loops and maps itself.

#include "core/trace/control_flow.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/batching/vectorized_map.h"
#include "core/ops/array/array.h"
#include "core/ops/state/effects.h"
#include "frontends/python/native/convert.h"
#include "frontends/python/native/module.h"
#include "frontends/python/native/scopes.h"

namespace tfn::python {
namespace {

// The names of the nodes that AutoGraph adds by itself, and that fail nowhere
// that eager code would.
constexpr std::string_view kLoopItem = "loop_item";
constexpr std::string_view kOverflowCheck = "overflow_check";

// A child of the current trace, which Python may enter several times.
class ChildTrace {
 public:
  explicit ChildTrace(std::string name)
      : trace_(std::make_shared<Trace>(std::move(name))) {}

  const Trace& trace() const { return *trace_; }

  void Enter() {
    CheckParentIsCurrent();
    struct Entered {
      std::shared_ptr<Trace> trace;
      Trace::Scope scope{trace.get()};
    };
    scope_ = KeepOpen(std::shared_ptr<Entered>(new Entered{trace_}));
  }
  void Exit() { CloseScope(scope_); }

  Value AddArgument(const TensorSpec& spec, std::string name) {
    if (ended_) {
      Raise(ValueError(
          "a number from the body of a tensor loop was used after "
          "the loop. Assign it to a variable that the loop carries."));
    }
    return trace_->AddArgument(spec, std::move(name));
  }

  // Whether a node so far may write the variable.
  bool MayWrite(const Value& handle) const {
    const Graph& graph = *trace_->graph();
    if (graph.effect() != Effect::kWrites) return false;
    if (!FindHostCalls(graph).empty()) return true;
    const Edge edge = Take(trace_->Resolve(handle));
    return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
      return node.effect == Effect::kWrites &&
             std::ranges::find(node.inputs, edge) != node.inputs.end();
    });
  }

  // For the function that finishes its graph.
  Trace& End() {
    CheckParentIsCurrent();
    ended_ = true;
    return *trace_;
  }

 private:
  void CheckParentIsCurrent() const {
    if (ended_ || Trace::Current() == nullptr ||
        Trace::Current() != trace_->parent()) {
      Raise(
          ValueError("a symbolic tensor is used as a condition outside the "
                     "trace that made it"));
    }
  }

  std::shared_ptr<Trace> trace_;
  uint64_t scope_ = 0;
  bool ended_ = false;
};

struct Branches {
  Branches(nb::handle child_traces, nb::handle all_results) {
    for (nb::handle each : all_results) results.push_back(ToValues(each));
    for (nb::handle each : child_traces) {
      traces.push_back(&nb::cast<ChildTrace&>(each).End());
    }
  }

  std::vector<Trace*> traces;
  std::vector<Values> results;
};

void BindTraces(nb::module_& module) {
  nb::class_<ChildTrace>(module, "Trace")
      .def(nb::init<std::string>())
      .def("__enter__", &ChildTrace::Enter)
      .def("__exit__", [](ChildTrace& self, const nb::args&) { self.Exit(); })
      .def(
          "add_argument",
          [](ChildTrace& self, nb::handle dtype, nb::handle shape, bool is_list,
             std::string name) {
            TensorSpec spec{ToDType(dtype), ToShape(shape)};
            if (is_list)
              spec.inner = std::exchange(spec.dtype, DType::kVariant);
            return Wrap(self.AddArgument(spec, std::move(name)));
          },
          nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("owns",
           [](const ChildTrace& self, nb::handle tensor) {
             const Value* value = AsValue(tensor.ptr());
             return value != nullptr && value->graph() == self.trace().graph();
           })
      .def("may_write",
           [](const ChildTrace& self, nb::handle handle) {
             return self.MayWrite(Convert(handle.ptr()));
           })
      .def_prop_ro("has_effects", [](const ChildTrace& self) {
        return self.trace().graph()->effect() == Effect::kWrites;
      });

  module.def("emit_cond", [](nb::handle condition, nb::handle traces,
                             nb::handle results) {
    Branches both(traces, results);
    return WrapAll(Take(EmitCond(Convert(condition.ptr()), *both.traces.at(0),
                                 both.results.at(0), *both.traces.at(1),
                                 both.results.at(1))));
  });
  module.def(
      "emit_case", [](nb::handle index, nb::handle traces, nb::handle results) {
        const Branches all(traces, results);
        return WrapAll(
            Take(EmitCase(Convert(index.ptr()), all.traces, all.results)));
      });
  module.def("emit_while", [](nb::handle initial, ChildTrace& condition_trace,
                              nb::handle condition, ChildTrace& body_trace,
                              nb::handle next) {
    return WrapAll(Take(EmitWhile(ToValues(initial), condition_trace.End(),
                                  Convert(condition.ptr()), body_trace.End(),
                                  ToValues(next))));
  });
}

void BindQueries(nb::module_& module) {
  module.def("variables_created", [] {
    const Trace* trace = Trace::Current();
    const auto* policy = trace != nullptr ? trace->variable_policy() : nullptr;
    return policy != nullptr ? policy->created : 0;
  });
  // Whether the current trace made the tensor, or one of `levels` parents.
  module.def("is_within", [](nb::handle tensor, int levels) {
    const Value value = Convert(tensor.ptr());
    for (const Trace* trace = Trace::Current(); trace != nullptr && levels >= 0;
         trace = trace->parent(), --levels) {
      if (trace->graph() == value.graph()) return true;
    }
    return false;
  });
  // The start, limit and delta of a symbolic range, or None for another tensor.
  module.def("range_operands", [](nb::handle tensor) -> nb::object {
    const Value value = Convert(tensor.ptr());
    if (!value.is_symbolic() || value.node().op->name != "Range") {
      return nb::none();
    }
    Values operands;
    for (Edge edge : value.node().inputs) {
      operands.emplace_back(value.graph(), edge);
    }
    return WrapAll(operands);
  });
}

const Graph& CurrentGraph() {
  if (Trace::Current() == nullptr) Raise(ValueError("nothing is being traced"));
  return *Trace::Current()->graph();
}

nb::object OriginOf(const Node* node) {
  if (node == nullptr) return nb::none();
  return Text(node->origin.ToString());
}

// What _staging/faults.py and _autograph/handlers.py need.
void BindFailures(nb::module_& module) {
  // A number that tells the current trace from other open ones, or 0 if there
  // is none, and how many nodes it has.
  module.def("position", [] {
    const Trace* trace = Trace::Current();
    return nb::make_tuple(reinterpret_cast<uintptr_t>(trace),
                          trace != nullptr ? CurrentGraph().nodes().size() : 0);
  });
  module.def("first_failable", [](int32_t begin, int32_t end) {
    const Graph& graph = CurrentGraph();
    end = std::min(end, static_cast<int32_t>(graph.nodes().size()));
    return OriginOf(FirstFailable(graph, begin, end, [](const Node& node) {
      return node.origin.name == kLoopItem ||
             node.origin.name == kOverflowCheck;
    }));
  });
  module.def("first_visible_effect", [](int32_t begin) {
    return OriginOf(FirstVisibleEffect(CurrentGraph(), begin));
  });
  // `tensor[index]`, for an index that is sure to be in range.
  module.def("loop_item", [](nb::handle tensor, nb::handle index) {
    const Value whole = Convert(tensor.ptr());
    const Value position = Convert(index.ptr());
    const OriginScope origin(OriginScope::CurrentSource(), kLoopItem);
    return Wrap(GetItem(whole, position));
  });
  module.def("assert_at",
             [](std::string_view file, int line, nb::handle condition,
                nb::handle data, bool is_overflow) {
               const OriginScope origin(SourceLine::Interned(file, line),
                                        is_overflow ? kOverflowCheck : "");
               Check(Assert(Convert(condition.ptr()), ToValues(data)).status());
             });
  SetEffectHook([] {
    // Python's own traces are made with the GIL held.
    if (!HoldsGil()) return absl::OkStatus();
    return Guarded([] {
      static LazyAttr settle("_staging.faults", "settle");
      (*settle)();
      return absl::OkStatus();
    });
  });
}

// `body` takes and returns lists of tensors. Returns the results, and the texts
// about what runs for one row at a time.
nb::tuple MapRows(nb::handle body, nb::handle elements, bool may_loop) {
  const auto run = [&](ValueSpan row) {
    const Gil gil;
    const ScopeFence fence;
    return Guarded([&]() -> absl::StatusOr<Values> {
      return ToValues(body(WrapAll(row)));
    });
  };
  std::vector<std::string> loops;
  const Values results =
      Take(VectorizedMap(run, ToValues(elements), {may_loop, &loops}));
  nb::list texts;
  for (const std::string& loop : loops) texts.append(Text(loop));
  return nb::make_tuple(WrapAll(results), texts);
}

}  // namespace

void BindControlFlow(nb::module_& module) {
  BindTraces(module);
  BindQueries(module);
  BindFailures(module);
  module.def("vectorized_map", MapRows);
}

}  // namespace tfn::python

// Ops that hold a graph or a host function. Their gradients rewrite what they
// hold, and are in core/autodiff. Also the ops that files use for control flow.

#include "core/trace/control_flow.h"

#include <algorithm>

#include "absl/container/fixed_array.h"
#include "core/compile/lower_control_flow.h"
#include "core/ops/kit/op_kit.h"
#include "core/runtime/inspect/profiler.h"
#include "core/runtime/runner/runner.h"
#include "core/threads/long_work.h"
#include "core/trace/expand_context.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

// A graph does not check its inputs' shapes as it runs, so `given` must imply
// them.
absl::Status CheckFits(const TensorSpec& spec, const TensorSpec& given,
                       const Graph& graph, size_t i) {
  if (spec.dtype == given.dtype &&
      (spec.is_handle() || spec.shape.Covers(given.shape))) {
    return absl::OkStatus();
  }
  return TypeError("input ", i, " of `", graph.name(), "` is ", spec.ToString(),
                   ", but gets ", given.ToString());
}

absl::Status CheckArguments(InferContext& c, const Graph& graph, int first) {
  if (std::ssize(graph.inputs()) != c.num_inputs() - first) {
    return TypeError("`", graph.name(), "` takes ", graph.inputs().size(),
                     " tensors, but gets ", c.num_inputs() - first);
  }
  for (int i = first; i < c.num_inputs(); ++i) {
    TFN_RETURN_IF_ERROR(CheckFits(graph.info(graph.inputs()[i - first]),
                                  c.input(i), graph, i - first));
  }
  return absl::OkStatus();
}

// The outputs cover those of all the node's graphs.
absl::Status InferBranches(InferContext& c, int first_argument) {
  const std::vector<GraphPtr> branches = c.node().graphs();
  if (branches.empty()) return InvalidArgument("there is no branch");
  for (Edge output : branches[0]->outputs()) {
    c.outputs().push_back(
        {static_cast<const TensorSpec&>(branches[0]->info(output))});
  }
  for (const GraphPtr& branch : branches) {
    TFN_RETURN_IF_ERROR(CheckArguments(c, *branch, first_argument));
    if (branch->outputs().size() != c.outputs().size()) {
      return ValueError("one branch gives ", c.outputs().size(),
                        " values, and another ", branch->outputs().size());
    }
    for (int i = 0; i < std::ssize(c.outputs()); ++i) {
      const ValueInfo& given = branch->info(branch->outputs()[i]);
      ValueInfo& output = c.output(i);
      if (given.dtype != output.dtype) {
        return TypeError("result ", i, " is ", output.dtype,
                         " in one branch, and ", given.dtype, " in another");
      }
      output.shape = output.shape.Union(given.shape);
      if (output.inner != given.inner) output.inner = DType::kInvalid;
      if (output.object != given.object) output.object = nullptr;
    }
  }
  return absl::OkStatus();
}

absl::Status InferWhile(InferContext& c) {
  const Graph& condition = *c.attr<GraphPtr>("cond");
  const Graph& body = *c.attr<GraphPtr>("body");
  TFN_RETURN_IF_ERROR(CheckArguments(c, condition, 0));
  TFN_RETURN_IF_ERROR(CheckArguments(c, body, 0));
  if (condition.outputs().size() != 1 ||
      std::ssize(body.outputs()) != c.num_inputs()) {
    return ValueError(
        "the condition must give one value, and the body one for each input");
  }
  for (int i = 0; i < c.num_inputs(); ++i) {
    for (const Graph* graph : {&condition, &body}) {
      TFN_RETURN_IF_ERROR(CheckFits(graph->info(graph->inputs()[i]),
                                    body.info(body.outputs()[i]), *graph, i));
    }
    c.output(i) = {static_cast<const TensorSpec&>(body.info(body.inputs()[i]))};
  }
  return absl::OkStatus();
}

absl::Status RunBranch(HostContext& c, const Tensor& index) {
  const std::vector<GraphPtr> branches = c.node().graphs();
  return RunGraph(*branches[ChosenBranch(index, branches.size())],
                  c.inputs().subspan(1), c.outputs());
}

absl::Status RunWhile(HostContext& c) {
  const Graph& condition = *c.attr<GraphPtr>("cond");
  const Graph& body = *c.attr<GraphPtr>("body");
  const absl::Span<Tensor> state = c.outputs();
  absl::FixedArray<Argument> lent(state.size());
  absl::FixedArray<Argument> given(state.size());
  absl::FixedArray<Tensor> next(state.size());
  for (size_t i = 0; i < state.size(); ++i) {
    state[i] = c.inputs()[i].Take();
    lent[i] = Argument::Lend(state[i]);
    given[i] = Argument::Give(state[i]);
  }
  LongWork work;
  work.Begin();
  while (true) {  // RunGraph looks for a cancel.
    Tensor holds;
    TFN_RETURN_IF_ERROR(RunGraph(condition, lent, absl::MakeSpan(&holds, 1)));
    TFN_ASSIGN_OR_RETURN(const bool goes_on, TruthOf(holds));
    if (!goes_on) return absl::OkStatus();
    TFN_RETURN_IF_ERROR(RunGraph(body, given, absl::MakeSpan(next)));
    std::ranges::move(next, state.begin());
  }
}

absl::Status RunHostFunction(HostContext& c, bool on_host) {
  const HostFunction& function = *c.attr<HostFunctionPtr>("token");
  absl::FixedArray<Tensor, 8> inputs(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) {
    TFN_ASSIGN_OR_RETURN(inputs[i],
                         on_host ? c.OnHost(i) : c.inputs()[i].Take());
    inputs[i].MakeDistinct();
  }
  const UnrecordedScope unrecorded;
  const ProfileSpan span([&] {
    return Activity{Work::kCallback, function.name, "", &c.node().origin};
  });
  TFN_ASSIGN_OR_RETURN(std::vector<Tensor> results, function.call(inputs));
  TFN_RETURN_IF_ERROR(CheckResults(function, results));
  std::ranges::move(results, c.outputs().begin());
  return absl::OkStatus();
}

// Registers `op` under each name. TensorFlow has a stateful and a stateless
// name for each op, whereas here a node takes its effect from its graphs.
void Define(std::initializer_list<std::string_view> names, OpDef op) {
  op.types = {{"Tin", kAnyDType}, {"T", kAnyDType}, {"Tcond", kPlain}};
  for (const std::string_view name : names) {
    op.name = name;
    RegisterOp(op);
  }
}

// An op of TensorFlow 1's branches and loops. The importer rebuilds those as If
// and While, and needs only the op's ports from here.
void DefineMarker(std::string_view name, std::string_view signature,
                  std::vector<AttrDef> attrs = {}) {
  Define({name}, {.signature = signature,
                  .attrs = std::move(attrs),
                  .expand = ExpandAsIdentity});
}

// It stands for a result that the other arm of a branch gives.
Expansion FakeParam(const ExpandContext& c) {
  const DType dtype = c.attr<DType>("dtype");
  if (!IsIn(dtype, kData)) return Unimplemented("a FakeParam of ", dtype);
  Dims shape = c.attr<PartialShape>("shape").dims();
  std::ranges::replace(shape, kUnknown, 0);
  return Zeros(shape, dtype);
}

const Registration kRegistration([] {
  Define({"StatefulPartitionedCall", "PartitionedCall"},
         {
             .signature = "args: *Tin -> output: *Tout",
             .attrs = {{"f", AttrKind::kGraph}},
             .kind = OpKind::kCall,
             .infer = [](InferContext& c) { return InferBranches(c, 0); },
             .lower =
                 [](LowerContext& c) {
                   return LowerInline(c, *c.attr<GraphPtr>("f"), 0);
                 },
             .run_on_host =
                 [](HostContext& c) {
                   return RunGraph(*c.attr<GraphPtr>("f"), c.inputs(),
                                   c.outputs());
                 },
         });
  // The importer replays it as any call. Each call is a batch of its own.
  RegisterExpansion(
      {.name = "BatchFunction",
       .signature = "in_tensors: *Tin, captured_tensors: *Tcaptured -> "
                    "out_tensors: *Tout",
       .types = {{"Tin", kAnyDType}, {"Tcaptured", kAnyDType}},
       .attrs = {{"f", AttrKind::kGraph}},
       .kind = OpKind::kCall},
      [](const ExpandContext&) {
        return Unimplemented("only a file can hold a BatchFunction");
      });
  Define({"If", "StatelessIf"},
         {
             .signature = "cond: Tcond, input: *Tin -> output: *Tout",
             .attrs = {{"then_branch", AttrKind::kGraph},
                       {"else_branch", AttrKind::kGraph}},
             .kind = OpKind::kIf,
             .infer = [](InferContext& c) { return InferBranches(c, 1); },
             .lower = [](LowerContext& c) -> absl::Status {
               TFN_ASSIGN_OR_RETURN(const Term holds, TruthOf(c.input(0)));
               return LowerBranches(c, holds, c.node().graphs());
             },
             .run_on_host = [](HostContext& c) -> absl::Status {
               TFN_ASSIGN_OR_RETURN(const bool holds, TruthOf(c.input(0)));
               return RunBranch(c, Tensor::Scalar(holds));
             },
         });
  Define({"Case", "StatelessCase"},
         {
             .signature = "branch_index: int32, input: *Tin -> output: *Tout",
             .attrs = {{"branches", AttrKind::kGraphs}},
             .kind = OpKind::kCase,
             .infer = [](InferContext& c) -> absl::Status {
               TFN_RETURN_IF_ERROR(c.CheckScalar(0));
               return InferBranches(c, 1);
             },
             .lower =
                 [](LowerContext& c) {
                   return LowerBranches(c, c.input(0), c.node().graphs());
                 },
             .run_on_host = [](HostContext& c) -> absl::Status {
               TFN_ASSIGN_OR_RETURN(const int64_t index, c.Int(0));
               return RunBranch(c, Tensor::Scalar(index));
             },
         });
  Define({"While", "StatelessWhile"},
         {
             .signature = "input: *T -> output: *T",
             .attrs = {{"cond", AttrKind::kGraph}, {"body", AttrKind::kGraph}},
             .kind = OpKind::kLoop,
             .infer = InferWhile,
             .lower =
                 [](LowerContext& c) {
                   return LowerLoop(c, *c.attr<GraphPtr>("cond"),
                                    *c.attr<GraphPtr>("body"));
                 },
             .run_on_host = RunWhile,
         });
  for (const bool is_numpy : {false, true}) {
    Define({is_numpy ? "PyFunc" : "EagerPyFunc"},
           {
               .signature = "input: *Tin -> output: *Tout",
               .attrs = {{"token", AttrKind::kHostFunction}},
               .effect = Effect::kWrites,
               .kind = OpKind::kHostCode,
               .infer =
                   [](InferContext& c) {
                     for (const TensorSpec& spec :
                          c.attr<HostFunctionPtr>("token")->results) {
                       c.outputs().push_back({spec});
                     }
                     return absl::OkStatus();
                   },
               .run_on_host =
                   [is_numpy](HostContext& c) {
                     return RunHostFunction(c, is_numpy);
                   },
               .gradient = is_numpy ? NoGradient : nullptr,
           });
  }
  const std::vector<AttrDef> enter = {{"frame_name", AttrKind::kString},
                                      {"is_constant", false}};
  DefineMarker("Switch",
               "data: T, pred: bool -> output_false: T, output_true: T");
  DefineMarker("RefSwitch",
               "data: resource, pred: bool -> output_false: T, output_true: T");
  DefineMarker("_SwitchN",
               "data: T, output_index: int32 -> outputs: num_outs*T");
  DefineMarker("Merge", "inputs: N*T -> output: T, value_index: int32");
  DefineMarker("Enter", "data: T -> output: T", enter);
  DefineMarker("RefEnter", "data: resource -> output: T", enter);
  DefineMarker("Exit", "data: T -> output: T");
  DefineMarker("NextIteration", "data: T -> output: T");
  DefineMarker("LoopCond", "input: bool -> output: bool");
  Define({"RefIdentity"}, {.signature = "input: T -> output: T",
                           .kind = OpKind::kIdentity,
                           .expand = ExpandAsIdentity});
  RegisterExpansion(
      {.name = "PlaceholderV2",
       .signature = "-> output: dtype",
       .attrs = {{"dtype", AttrKind::kDType}, {"shape", PartialShape()}},
       .kind = OpKind::kInput},
      [](const ExpandContext&) {
        return InvalidArgument("a placeholder must be fed");
      });
  RegisterExpansion(
      {.name = "FakeParam",
       .signature = "-> output: dtype",
       .types = {{"dtype", kAnyDType}},
       .attrs = {{"dtype", AttrKind::kDType}, {"shape", PartialShape()}}},
      FakeParam);
  RegisterExpansion({.name = "PyFuncStateless",
                     .signature = "input: *Tin -> output: *Tout",
                     .kind = OpKind::kHostCode},
                    [](const ExpandContext&) {
                      return Unimplemented("no file holds host code");
                    });
});

}  // namespace
}  // namespace tfn

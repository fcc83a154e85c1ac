#include "backends/vulkan/compiler.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <utility>

#include "backends/common/block_plan.h"
#include "backends/common/epilogue.h"
#include "backends/common/rewrites.h"
#include "backends/vulkan/assembler.h"
#include "backends/vulkan/kernels/loop.h"
#include "backends/vulkan/kernels/nodes.h"
#include "backends/vulkan/scalars.h"
#include "backends/vulkan/spirv/primitives.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;
using fusion::BlockPlan;
using fusion::Task;
using fusion::View;

// The kernel of each primitive that is not fused, and not run by the host.
struct Emitter {
  tfn_op op;
  void (*emit)(Target&, const PlacedNode&);
};
constexpr Emitter kEmitters[] = {{TFN_OP_ARG_REDUCE, EmitArgReduce},
                                 {TFN_OP_SCAN, EmitScan},
                                 {TFN_OP_ARG_SORT, EmitArgSort},
                                 {TFN_OP_CONCAT, EmitConcat},
                                 {TFN_OP_PAD, EmitPad},
                                 {TFN_OP_GATHER, EmitGather},
                                 {TFN_OP_SCATTER, EmitScatter},
                                 {TFN_OP_RANDOM_BITS, EmitRandomBits},
                                 {TFN_OP_MATMUL, EmitMatMul},
                                 {TFN_OP_CONV, EmitConvolution},
                                 {TFN_OP_CONV_INPUT_GRAD, EmitConvolution},
                                 {TFN_OP_CONV_FILTER_GRAD, EmitConvolution},
                                 {TFN_OP_MAX_POOL, EmitPool},
                                 {TFN_OP_MAX_POOL_GRAD, EmitPool},
                                 {TFN_OP_AVG_POOL, EmitPool},
                                 {TFN_OP_AVG_POOL_GRAD, EmitPool}};

// Those that become steps of the host's, around the kernels.
constexpr tfn_op kHostOps[] = {
    TFN_OP_IF,          TFN_OP_WHILE,    TFN_OP_LIST_NEW, TFN_OP_LIST_LENGTH,
    TFN_OP_LIST_RESIZE, TFN_OP_LIST_GET, TFN_OP_LIST_SET};

bool IsOnHost(const sdk::Node& node) {
  return std::ranges::count(kHostOps, node.op) != 0;
}

// Where a value is, for the device and for the host.
struct Home {
  Place place;
  Slot slot = 0;
};
using Homes = std::vector<Home>;

// See Batch::work.
double WorkOf(const sdk::Program& program, const Task& task) {
  if (task.is_loop()) {
    return static_cast<double>(task.loop.points()) *
           static_cast<double>(task.loop.code.size());
  }
  const sdk::Node& node = *task.node;
  if (IsOnHost(node)) return 0;
  const sdk::Value& result = program.output(node);
  // An epilogue's operands follow those of the primitive.
  const size_t last = std::max(sdk::PrimitiveOf(node.op).arity, 1) - 1;
  return std::max(
      static_cast<double>(result.elements()),
      sdk::TermCount(node.op, node.params, program.input(node, 0).dims,
                     program.input(node, last).dims, result.dims));
}

double WorkOf(const BlockPlan& plan) {
  double work = 0;
  for (size_t t = 0; t < plan.fused().tasks.size(); ++t) {
    const Task& task = plan.fused().tasks[t];
    work += WorkOf(plan.program(), task);
    for (size_t r = 0; !task.is_loop() && r < task.node->regions.size(); ++r)
      work += WorkOf(plan.region(t, r));
  }
  return work;
}

// About a tenth of a second of a modest GPU, or of a software driver. A small
// model is one submit on that too, so that tests see what a GPU would do.
double WorkInSubmit(const BlockPlan& plan, const Capabilities& capabilities) {
  constexpr double kSmallModel = 2e9;
  return capabilities.software && WorkOf(plan) > kSmallModel ? 2e7 : 1e11;
}

// Emits one program or region.
class BlockCompiler {
 public:
  // `path` leads to the region. Scalars are followed only if `foresees`.
  BlockCompiler(Assembler& assembler, const BlockPlan& plan, sdk::NodePath path,
                bool foresees)
      : assembler_(assembler),
        plan_(plan),
        program_(plan.program()),
        path_(std::move(path)),
        foresees_(foresees),
        homes_(program_.values.size()) {}

  // An output may be the memory of an input where the plan CanOverwrite.
  void Emit(const Homes& inputs, const Homes& outputs) {
    outputs_ = &outputs;
    for (size_t i = 0; i < inputs.size(); ++i)
      homes_[program_.inputs[i]] = inputs[i];
    const fusion::FusedProgram& fused = plan_.fused();
    for (size_t t = 0; t < fused.tasks.size(); ++t) EmitTask(t);
    ForeseeUpTo(program_.nodes.size());
    step::MoveScalars moves;
    for (size_t o = 0; o < outputs.size(); ++o) {
      Copy(PlaceOf(fused.outputs[o]), outputs[o].place,
           program_.values[program_.outputs[o]]);
      if (outputs[o].slot == 0) continue;
      moves.from.push_back(SlotOf(program_.outputs[o]));
      moves.to.push_back(outputs[o].slot);
    }
    if (!moves.to.empty()) assembler_.AddHostStep({std::move(moves)});
  }

 private:
  Place NewPlace(const sdk::Value& type) {
    return type.is_list() ? assembler_.NewList()
                          : assembler_.Scratch(type.bytes());
  }

  Place PlaceOf(int32_t value) {
    if (plan_.owner(value) >= 0) value = plan_.owner(value);
    Place& place = homes_[value].place;
    if (place.buffer >= 0) return place;
    const sdk::Value& type = program_.values[value];
    if (type.constant != nullptr) return place = assembler_.NewConstant(type);
    const int output = plan_.output_of(value);
    return place = output >= 0 ? (*outputs_)[output].place : NewPlace(type);
  }

  Place PlaceOf(const View& view) {
    const Place root = PlaceOf(view.root);
    const Place place = {root.buffer, root.offset + view.byte_offset};
    const int64_t size = sdk::DTypeSize(view.dtype);
    if (place.offset % size == 0 || fusion::ElementCount(view.layout) == 0) {
      return place;
    }
    // Bytes that are sliced and then read as something wider need aligning.
    const int64_t skipped = view.byte_offset % size;
    const int64_t bytes = program_.values[view.root].bytes() - skipped;
    const Place copy = assembler_.Scratch(bytes);
    EmitCopy(assembler_, {root.buffer, root.offset + skipped}, copy, bytes);
    return {copy.buffer, view.byte_offset - skipped};
  }

  Slot SlotOf(int32_t value) {
    const sdk::Value& type = program_.values[value];
    Slot& slot = homes_[value].slot;
    if (slot != 0 || !IsScalar(type)) return slot;
    if (type.constant == nullptr) return slot = assembler_.NewSlot();
    uint64_t bits = 0;
    std::memcpy(&bits, type.constant, type.bytes());
    return slot = assembler_.NewSlot(ScalarOf(bits, type.dtype));
  }

  sdk::NodePath PathTo(int32_t origin) const {
    sdk::NodePath path = path_;
    path.push_back(origin);
    return path;
  }

  // Adds the host's share of the nodes before this one.
  void ForeseeUpTo(size_t end) {
    for (; foresees_ && foreseen_ < end; ++foreseen_) {
      const sdk::Node& node = program_.nodes[foreseen_];
      if (IsOnHost(node)) continue;
      if (sdk::CanFail(program_, node)) AddRequirement(node);
      if (!IsScalar(program_.output(node))) continue;
      step::Foresee step = {0,
                            program_.output(node).dtype,
                            SlotOf(node.outputs[0]),
                            {-1, -1, -1}};
      if (IsScalarWork(program_, node)) {
        step.op = node.op;
        for (size_t i = 0; i < node.inputs.size(); ++i) {
          step.operands[i] = SlotOf(node.inputs[i]);
        }
      }
      assembler_.AddHostStep({step});
    }
  }

  void AddRequirement(const sdk::Node& node) {
    step::Require require = {SlotOf(node.inputs[1]), 0, 0, /*inside=*/false};
    if (node.op == TFN_OP_POW) {
      require = {require.slot, 0, INT64_MAX, true};
    } else if (!sdk::IsElementwise(node.op)) {
      require = {require.slot, 0, program_.input(node, 0).dims[2] - 1, true};
    }
    assembler_.AddHostStep({require});
  }

  void Copy(Place from, Place to, const sdk::Value& type) {
    if (from == to) return;
    if (type.is_list()) {
      assembler_.AddStep({step::List{TFN_OP_RESHAPE, type.bytes(), from, to}},
                         {});
    } else if (assembler_.MayAlias(from, to)) {
      assembler_.AddStep({step::CopyUnlessShared{from, to, type.bytes()}},
                         {from, to});
    } else {
      EmitCopy(assembler_, from, to, type.bytes());
    }
  }

  void EmitTask(size_t index) {
    const Task& task = plan_.fused().tasks[index];
    assembler_.set_path(PathTo(task.origin()));
    assembler_.set_work(WorkOf(program_, task));
    std::vector<Place> inputs, outputs;
    for (const View& view : task.reads()) inputs.push_back(PlaceOf(view));
    for (const int32_t value : task.writes()) outputs.push_back(PlaceOf(value));
    if (task.is_loop()) {
      return EmitLoop(assembler_, {fusion::Summary(program_, task), task.loop,
                                   inputs, outputs});
    }
    const sdk::Node& node = *task.node;
    if (!IsOnHost(node)) {
      return EmitNode({fusion::Summary(program_, task), program_, node,
                       task.operands, inputs, outputs[0]});
    }
    ForeseeUpTo(&node - program_.nodes.data());
    const auto homes = [&](const std::vector<Place>& places,
                           const std::vector<int32_t>& values) {
      Homes result;
      for (size_t i = 0; i < places.size(); ++i) {
        result.push_back({places[i], SlotOf(values[i])});
      }
      return result;
    };
    const Homes in = homes(inputs, node.inputs);
    const Homes out = homes(outputs, node.outputs);
    if (node.op == TFN_OP_IF) return EmitIf(index, in, out);
    if (node.op == TFN_OP_WHILE) return EmitWhile(index, in, out);
    EmitList(node, in, out[0]);
  }

  void EmitNode(const PlacedNode& placed) {
    const tfn_op op = placed.node.op;
    if (op == TFN_OP_GATHER || op == TFN_OP_SCATTER)
      EmitIndexCheck(assembler_, placed);
    if (placed.result().elements() == 0) return;
    if (op == TFN_OP_SCATTER)
      Copy(placed.inputs[0], placed.output, placed.result());
    std::ranges::find(kEmitters, op, &Emitter::op)->emit(assembler_, placed);
  }

  Scalar Readable(const Home& home, tfn_dtype dtype) {
    size_t& most = assembler_.plan().most_read_back;
    most = std::max<size_t>(most, 1);
    return {home.slot, dtype, home.place};
  }

  void EmitList(const sdk::Node& node, const Homes& in, const Home& out) {
    const bool is_new = node.op == TFN_OP_LIST_NEW;
    const sdk::Value& list =
        is_new ? program_.output(node) : program_.input(node, 0);
    step::List step = {.op = node.op,
                       .element_bytes = list.bytes(),
                       .from = is_new ? Place() : in[0].place,
                       .to = out.place,
                       .path = PathTo(node.origin)};
    step.number = Readable(
        node.op == TFN_OP_LIST_LENGTH ? out : in[is_new ? 0 : 1], TFN_INT32);
    if (node.op == TFN_OP_LIST_SET) step.element = in[2].place;
    assembler_.AddStep({step},
                       {step.from, step.to, step.element, step.number.place});
    if (node.op == TFN_OP_LIST_GET && out.slot != 0) {
      assembler_.AddHostStep({step::MoveScalars{{0}, {out.slot}}});
    }
  }

  void EmitRegion(size_t task, int32_t region, const Homes& inputs,
                  const Homes& outputs) {
    sdk::NodePath path = PathTo(plan_.fused().tasks[task].node->origin);
    path.push_back(region);
    BlockCompiler(assembler_, plan_.region(task, region), std::move(path),
                  foresees_)
        .Emit(inputs, outputs);
  }

  void EmitIf(size_t task, const Homes& in, const Homes& out) {
    const Homes arguments(in.begin() + 1, in.end());
    step::If step = {Readable(in[0], TFN_BOOL)};
    step.yes = assembler_.Nested([&] {
      assembler_.KeepUntilNow(in[0].place);
      EmitRegion(task, 0, arguments, out);
    });
    step.no = assembler_.Nested([&] { EmitRegion(task, 1, arguments, out); });
    assembler_.AddStep({std::move(step)}, {});
  }

  // The state lives in the node's outputs.
  void EmitWhile(size_t task, const Homes& in, const Homes& out) {
    const sdk::Node& node = *plan_.fused().tasks[task].node;
    Homes current = in;
    Homes next = out;
    step::MoveScalars start;
    for (size_t i = 0; i < out.size(); ++i) {
      Copy(in[i].place, out[i].place, program_.output(node, i));
      current[i] = out[i];
      if (!plan_.region(task, 1).CanOverwrite(i, i)) {
        next[i].place = NewPlace(program_.output(node, i));
      }
      if (out[i].slot == 0) continue;
      start.from.push_back(in[i].slot);
      start.to.push_back(out[i].slot);
    }
    assembler_.AddStep({std::move(start)}, {});

    const sdk::Program& test = node.regions[0];
    const Home holds = {assembler_.Scratch(1), assembler_.NewSlot()};
    step::While step = {
        .test_is_scalar = std::ranges::all_of(test.nodes,
                                              [&](const sdk::Node& n) {
                                                return IsScalarWork(test, n) &&
                                                       !sdk::CanFail(test, n);
                                              }),
        .condition = Readable(holds, TFN_BOOL),
        .path = PathTo(node.origin)};
    for (size_t i = 0; i < current.size(); ++i) {
      const sdk::Value& type = program_.input(node, i);
      if (current[i].slot == 0 || (i >= out.size() && type.constant != nullptr))
        continue;
      step.scalars.push_back(Readable(current[i], type.dtype));
    }
    size_t& most = assembler_.plan().most_read_back;
    most = std::max(most, step.scalars.size() + 1);

    for (const Home& state : out) assembler_.KeepUntilNow(state.place);
    assembler_.Looping([&] {
      step.test =
          assembler_.Nested([&] { EmitRegion(task, 0, current, {holds}); });
      assembler_.KeepUntilNow(holds.place);
      for (const Scalar& scalar : step.scalars)
        assembler_.KeepUntilNow(scalar.place);
      step.body = assembler_.Nested([&] {
        EmitRegion(task, 1, current, next);
        assembler_.set_path(step.path);
        for (size_t i = 0; i < out.size(); ++i) {
          Copy(next[i].place, out[i].place, program_.output(node, i));
        }
      });
    });
    assembler_.AddStep({std::move(step)}, {});
  }

  Assembler& assembler_;
  const BlockPlan& plan_;
  const sdk::Program& program_;
  const sdk::NodePath path_;
  const bool foresees_;
  const Homes* outputs_ = nullptr;
  Homes homes_;          // For each value.
  size_t foreseen_ = 0;  // Nodes.
};

}  // namespace

bool HasKernel(const sdk::Node& node) {
  if (sdk::IsElementwise(node.op)) return HasCode(node.op);
  return fusion::IsFusible(node.op) || IsOnHost(node) ||
         std::ranges::count(kEmitters, node.op, &Emitter::op) != 0;
}

Plan Compile(sdk::Program program, std::span<int32_t> sharing,
             const Capabilities& capabilities, Pipelines& pipelines) {
  fusion::WidenHalfFloats(program);
  fusion::SinkConstants(program);
  fusion::HoistInvariants(program);
  fusion::FoldEpilogues(program);
  // An operation has at most three loads and a store, and a loop a status.
  fusion::FusionLimits limits = {.transposes_apart = true};
  limits.operations =
      std::min(limits.operations, (capabilities.bindings - 1) / 4);
  const BlockPlan plan(program, limits);

  Assembler assembler(capabilities, pipelines, program);
  assembler.plan().work_in_submit = WorkInSubmit(plan, capabilities);
  const bool foresees =
      std::ranges::any_of(program.nodes, [&](const sdk::Node& node) {
        return IsOnHost(node) || sdk::CanFail(program, node);
      });
  Homes inputs, outputs;
  for (const int32_t value : program.inputs) {
    Home& home =
        inputs.emplace_back(Home{{static_cast<int32_t>(inputs.size())}});
    if (!foresees || !IsScalar(program.values[value])) continue;
    home.slot = assembler.NewSlot();
    assembler.plan().scalar_inputs.push_back(
        {home.slot, program.values[value].dtype, home.place});
  }
  plan.SettleSharing(sharing);
  for (size_t o = 0; o < sharing.size(); ++o) {
    outputs.push_back({{static_cast<int32_t>(inputs.size() + o)}});
    if (sharing[o] < 0) continue;
    assembler.Alias(outputs[o].place, inputs[sharing[o]].place);
  }
  BlockCompiler(assembler, plan, {}, foresees).Emit(inputs, outputs);
  return std::move(assembler).Finish();
}

}  // namespace tfn::vulkan

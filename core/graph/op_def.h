// The one definition of each op, and the registry of them.

#ifndef CORE_GRAPH_OP_DEF_H_
#define CORE_GRAPH_OP_DEF_H_

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/graph/attr.h"

namespace tfn {

class InferContext;     // core/graph/infer.h
class LowerContext;     // core/compile/lower_context.h
class HostContext;      // core/runtime/runner/host_context.h
class GradientContext;  // core/ops/kit/gradient_context.h
class ExpandContext;    // core/trace/expand_context.h
class Expansion;        // Likewise.
class ForwardContext;   // core/ops/kit/forward_context.h
class BatchContext;     // core/ops/kit/batch_context.h

// Whether an op is stateful.
enum class Effect : uint8_t {
  kNone,
  kReads,   // Runs in program order, unless its result is unused.
  kWrites,  // Runs on every call, in program order.
};

// How an op's outputs depend on its differentiable inputs. An op inherits rules
// from its class: see OpDef::forward and OpDef::batch.
enum class OpClass : uint8_t {
  kOther,
  kElementwise,  // On the elements at the same place, after broadcasting.
  kLinear,       // Linearly on all of them together.
  kBilinear,     // Linearly on each of them alone: a product.
  kReduction,    // On the elements along the axes that its second input lists.
};

// What an op is, for code that treats some ops specially. Such code tests this,
// and not the names of the op or of its attributes.
enum class OpKind : uint8_t {
  kPlain,
  kInput,         // A placeholder for one of the graph's inputs.
  kIdentity,      // Returns its input, and passes its gradient back.
  kCall,          // Runs the graph `f`.
  kIf,            // Runs `then_branch` or `else_branch`, as input 0 says.
  kCase,          // Runs one of `branches`, as input 0 says.
  kLoop,          // Runs `body` while `cond` holds.
  kHostCode,      // Calls the HostFunction `token`.
  kFile,          // Reads or writes files, which is host code too.
  kReadsAsset,    // Reads the file at input 1: in a model, one of its assets.
  kDataset,       // Makes a dataset, which runs its graphs when it is iterated.
  kRandom,        // Draws from the stream that `seed` and `seed2` name.
  kPrint,         // Writes text outside the process.
  kVariable,      // Declares a variable in a file, and gives its handle.
  kVariableRead,  // Gives the value of the variable at input 0.
};

struct AttrDef {
  AttrDef(std::string_view name, AttrKind kind) : name(name), kind(kind) {}
  AttrDef(std::string_view name, AttrValue value)
      : name(name), kind(value.kind()), fallback(std::move(value)) {}

  std::string_view name;
  AttrKind kind;
  // TensorFlow's default; kNone if the attribute is required.
  AttrValue fallback;
};

// One named input or output of an op, which stands for one tensor or several.
struct Port {
  std::string_view name;
  DType dtype = DType::kInvalid;  // If it is fixed.
  std::string_view type;          // Else the attribute that gives it.
  std::string_view count;  // The attribute that counts the tensors, if any.
  bool mixed = false;      // `type` is a list, with a dtype for each.
};

// An op has TensorFlow's name, ports and attributes. The attributes that follow
// from a node's inputs and outputs, such as T and N, are not among `attrs`, and
// nodes do not store them.
struct OpDef {
  struct TypeRule {
    std::string_view type;
    DTypeSet allowed;
  };

  std::string_view name;
  // "values: N*T, axis: Tidx -> output: T". After the colon comes a dtype's
  // name or an attribute's, with "N*" before it for N tensors of that dtype, or
  // "*" for any number of any dtypes. An attribute that only outputs mention
  // must be in `attrs`. One after "*" need not, if `infer` adds the outputs.
  std::string_view signature;
  std::vector<TypeRule> types;  // A type with no rule allows kData.
  std::vector<AttrDef> attrs;
  Effect effect = Effect::kNone;  // A node also has that of its nested graphs.
  OpClass op_class = OpClass::kOther;
  OpKind kind = OpKind::kPlain;

  // Checks the inputs and sets the outputs' shapes. It runs on partial shapes
  // when a node is added, and again on full ones before `lower`.
  std::function<absl::Status(InferContext&)> infer;
  // An op needs one of these two. With both, it runs on the host when lowering
  // fails. A node that runs on the host ends a compiled segment.
  std::function<absl::Status(LowerContext&)> lower;
  std::function<absl::Status(HostContext&)> run_on_host;
  std::function<void(GradientContext&)> gradient;
  // Null means the rule of its `op_class`, and for kOther the transpose of
  // `gradient`.
  std::function<void(ForwardContext&)> forward;
  // Null means the rule of its `op_class`, which only kElementwise and
  // kReduction have.
  std::function<void(BatchContext&)> batch;
  // In place of all the rules above: applies other ops that compute this one,
  // so that no graph ever holds it. For the ops that only files contain.
  std::function<Expansion(const ExpandContext&)> expand;

  // From `signature`, by RegisterOp.
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  int FindAttr(std::string_view attr) const;  // Its index, or -1.
};

// For static initialisers only.
const OpDef& RegisterOp(OpDef op);

const OpDef* FindOp(std::string_view name);  // Null if there is none.
std::vector<const OpDef*> AllOps();          // By name.

// How many of `total` tensors each port stands for.
absl::StatusOr<std::vector<int>> PortSizes(absl::Span<const Port> ports,
                                           int total);

}  // namespace tfn

#endif  // CORE_GRAPH_OP_DEF_H_

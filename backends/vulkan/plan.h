// A compiled program: batches of dispatches, which are recorded once, and the
// steps by which the host chooses between them.
//
// The device computes every value. The host repeats the arithmetic on integer
// scalars, as far as it knows their operands, only to foresee conditions,
// lengths and indices. So a counted loop is queued without waiting for it, and
// an index that is seen to be in range needs no check.

#ifndef BACKENDS_VULKAN_PLAN_H_
#define BACKENDS_VULKAN_PLAN_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "backends/vulkan/kernels/target.h"
#include "backends/vulkan/runtime/pipelines.h"
#include "core/plugin/sdk.h"

namespace tfn::vulkan {

// What a Place names.
struct BufferSpec {
  enum class Kind : uint8_t {
    kArgument,   // `index` counts the inputs and then the outputs.
    kConstant,   // `index` is into Plan::constants.
    kTemporary,  // `offset` bytes into the arena.
    kOwnList,    // `index` counts them.
    kStatus,
  };

  // What a binding spans: whole vectors, and at least one.
  int64_t range() const { return bytes == 0 ? 16 : CeilDiv(bytes, 16) * 16; }

  Kind kind = Kind::kTemporary;
  int64_t bytes = 0;
  int32_t index = 0;
  int64_t offset = 0;
  bool bound = false;  // Whether a shader uses it.
};

struct Dispatch {
  Launch launch;  // Without its code.
  std::shared_ptr<const Pipeline> pipeline;
  tracefn::sdk::NodePath path;
  bool after_barrier = false;
};

// Some of the plan's dispatches, in a row.
struct Batch {
  size_t begin = 0, end = 0;
  bool repeats = false;  // Whether it is in a loop.
  int64_t barriers = 0;
  int64_t groups = 0;
  // Multiplications and the like. Only a batch of one dispatch has more than
  // Plan::work_in_submit, and that is run in slices.
  double work = 0;
};

// An index into the host's scalars. The first is never known.
using Slot = int32_t;
using Foreseen = std::optional<int64_t>;

// A scalar that the host may have to read back.
struct Scalar {
  Slot slot = 0;
  tfn_dtype dtype = 0;
  Place place;
};

struct Step;
using Steps = std::vector<Step>;

namespace step {

struct Replay {
  size_t batch;
};

// The host's share of a node. With no `op`, the result is unknown.
struct Foresee {
  tfn_op op;
  tfn_dtype dtype;
  Slot result;
  std::array<Slot, 3> operands;
};

// All at once.
struct MoveScalars {
  std::vector<Slot> from, to;
};

// The run can fail on its data, unless the scalar is known to be in the range,
// or to be outside it.
struct Require {
  Slot slot;
  int64_t least, greatest;
  bool inside;
};

// Between an input and the output that may be the same buffer.
struct CopyUnlessShared {
  Place from, to;
  int64_t bytes;
};

// A list primitive, or TFN_OP_RESHAPE to copy a list.
struct List {
  tfn_op op;
  int64_t element_bytes;
  Place from, to;  // Each a list or a tensor, as the primitive has it.
  Place element;   // Of LIST_SET.
  Scalar number;   // The index or the length.
  tracefn::sdk::NodePath path;
};

struct If {
  Scalar condition;
  Steps yes, no;
};

struct While {
  Steps test;
  // The test is all scalars and cannot fail, so the device need not run it if
  // it is foreseen.
  bool test_is_scalar;
  Scalar condition;
  Steps body;
  // The scalars of the state and the invariants. If the condition has to be
  // read back, these come with it, so that the next one may be foreseen.
  std::vector<Scalar> scalars;
  tracefn::sdk::NodePath path;
};

}  // namespace step

struct Step {
  std::variant<step::Replay, step::Foresee, step::MoveScalars, step::Require,
               step::CopyUnlessShared, step::List, step::If, step::While>
      action;
};

struct Failure {
  Check check;
  tracefn::sdk::NodePath path;
};

struct Plan {
  size_t input_count = 0, output_count = 0;
  std::vector<BufferSpec> buffers;  // The arguments first.
  std::vector<tracefn::sdk::Value> constants;
  int64_t arena_bytes = 0;
  int32_t own_lists = 0;

  std::vector<Dispatch> dispatches;
  std::vector<Batch> batches;
  Steps steps;
  // A run can stop only between submits, so none has much more work than this.
  double work_in_submit = 0;

  std::vector<Foreseen> scalars = {std::nullopt};  // As a run starts.
  std::vector<Scalar> scalar_inputs;
  size_t most_read_back = 0;      // Scalars at one time.
  std::vector<Failure> failures;  // By the number of the check, less one.
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_PLAN_H_

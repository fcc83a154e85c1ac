// What a SavedModel or a checkpoint holds: objects that refer to each other by
// name. A frontend turns its own objects into these, and back.

#ifndef CORE_SERIALIZE_CHECKPOINT_OBJECT_GRAPH_H_
#define CORE_SERIALIZE_CHECKPOINT_OBJECT_GRAPH_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/trace/concrete_function.h"

namespace tfn {

// A nest of plain values and specs, such as the arguments of a call.
struct SavedNest {
  enum class Kind : uint8_t {
    kNone,
    kBool,         // `integer`
    kInt,          // `integer`
    kFloat,        // `real`
    kString,       // `text`
    kShape,        // `spec.shape`
    kDType,        // `spec.dtype`
    kSpec,         // `spec`, named `text`. See SavedTrace on `integer`.
    kTensor,       // `tensor`
    kList,         // `parts`
    kTuple,        // `parts`
    kDict,         // `keys` and `parts`
    kNamedTuple,   // The same, for a type called `text`.
    kUnsupported,  // `text` says what it is.
    // Slices of a tensor of `spec.shape`. `parts` has the specs of the values,
    // of the indices, and perhaps of the dense shape.
    kIndexedSlices,
    // Likewise, with the specs of the indices, the values and the dense shape.
    kSparse,
    // Likewise, with those of the flat values and then of the row splits.
    kRagged,
  };

  // In the order of a file's functions: a dict's parts go by their keys.
  std::vector<const SavedNest*> Leaves() const;
  const SavedNest* Find(std::string_view key) const;  // Null if there is none.

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  TensorSpec spec;
  Tensor tensor;
  std::vector<std::string> keys;
  std::vector<SavedNest> parts;
};

// The parameters of a Python function.
struct SavedParameters {
  std::vector<std::string> positional;
  std::string more_positional;  // The name of `*args`, if there is one.
  std::vector<std::string> keyword_only;
  std::string more_keywords;
  SavedNest defaults = {SavedNest::Kind::kDict};
  SavedNest input_signature;
};

struct SavedTrace {
  std::string name;
  // A tuple of the positional arguments' tuple and the keywords' dict. The
  // `integer` of each spec is its place among the function's arguments.
  SavedNest inputs;
  SavedNest outputs;  // Its specs are the function's results, in order.
  // To save. A SavedModel builds its own when they are asked for.
  ConcreteFunctionPtr function;
};

struct SavedObject {
  enum class Kind : uint8_t {
    kObject,
    kList,  // Its children are named "0", "1" and so on, with gaps.
    kTuple,
    kDict,
    kSignatures,
    kVariable,  // `value` is its handle.
    kConstant,  // `value`
    kAsset,     // `text` is the path of a file.
    kFunction,
    kConcreteFunction,  // Has one trace.
    kUnsupported,       // `text` says what it is.
    kResource,          // `value` is the handle of a StatefulObject.
  };
  struct Child {
    std::string name;
    int object;
  };
  // State that one of TensorFlow's older optimizers has for a variable.
  struct Slot {
    int variable;
    std::string name;
    int object;
  };

  int Find(std::string_view name) const;  // The child's object, or -1.

  Kind kind = Kind::kObject;
  std::vector<Child> children;
  std::vector<Slot> slots;  // Read, but never written.
  Tensor value;
  std::string text;
  std::vector<int> traces;
  std::optional<SavedParameters> parameters;
  // A concrete function also takes just its tensors, by these names.
  std::vector<std::string> keywords;
  int64_t max_positional = 0;
};

struct ObjectGraph {
  // Appends `object` as a child of `parent`, and returns its number.
  int Add(int parent, std::string name, SavedObject object);

  std::vector<SavedObject> objects;  // The first is the root.
  std::vector<SavedTrace> traces;
};

struct NamedVariable {
  std::string path;  // Names with '/' between them, from the root.
  Tensor handle;     // Of a variable, or of a StatefulObject.
};

// The graph in which each variable is at its paths. An object whose children's
// names are all numbers is a list.
absl::StatusOr<ObjectGraph> GraphOfVariables(
    absl::Span<const NamedVariable> variables);

// Fails unless there is a root, and all numbers refer to something.
absl::Status CheckReferences(const ObjectGraph& graph);

// The child of an optimizer that lists the variables that it trains.
inline constexpr std::string_view kTrainedList = "_trainable_variables";

// The shortest path from the root to each object.
class ObjectPaths {
 public:
  explicit ObjectPaths(absl::Span<const SavedObject> objects);

  bool Reaches(int object) const {
    return object == 0 || steps_[object].parent >= 0;
  }
  // Whether the only ways to it are through a kTrainedList.
  bool IsOnlyTrained(int object) const {
    return steps_[object].is_only_trained;
  }
  // "layers/0/kernel", escaped as in the keys of a checkpoint.
  std::string Of(int object) const;

 private:
  struct Step {
    int parent = -1;
    std::string name;
    bool is_only_trained = false;
  };
  std::vector<Step> steps_;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_CHECKPOINT_OBJECT_GRAPH_H_

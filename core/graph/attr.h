// The attributes of a node.

#ifndef CORE_GRAPH_ATTR_H_
#define CORE_GRAPH_ATTR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/spec.h"
#include "core/tensor/origin.h"
#include "core/tensor/tensor.h"

namespace tfn {

class Graph;
using GraphPtr = std::shared_ptr<const Graph>;

// A user's function that a graph calls while it runs. It cannot be exported.
struct HostFunction {
  std::string name;
  SourceLine source;
  std::vector<TensorSpec> results;  // Each call is checked against these.
  // Called on the thread that called the graph, with no lock held. Its error
  // reaches that caller with its code and payloads.
  std::function<absl::StatusOr<std::vector<Tensor>>(absl::Span<const Tensor>)>
      call;
};
using HostFunctionPtr = std::shared_ptr<const HostFunction>;

struct CustomRule;  // core/autodiff/custom_gradient.cc
using CustomRulePtr = std::shared_ptr<const CustomRule>;

// In the order of AttrValue's alternatives.
enum class AttrKind : uint8_t {
  kNone,
  kBool,
  kInt,
  kFloat,
  kString,
  kDType,
  kShape,
  kInts,
  kFloats,
  kStrings,
  kDTypes,
  kShapes,
  kTensor,
  kGraph,
  kGraphs,
  kHostFunction,
  kCustomRule,  // Not exported. The attribute's name starts with "_".
};

class AttrValue {
 public:
  // NOLINTBEGIN(google-explicit-constructor): attributes are written as lists.
  AttrValue();
  AttrValue(bool value);
  AttrValue(int value);
  AttrValue(int64_t value);
  AttrValue(double value);
  AttrValue(const char* value);
  AttrValue(std::string_view value);
  AttrValue(std::string value);
  AttrValue(DType value);
  AttrValue(PartialShape value);
  AttrValue(Dims value);
  AttrValue(std::vector<double> value);
  AttrValue(std::vector<std::string> value);
  AttrValue(std::vector<DType> value);
  AttrValue(std::vector<PartialShape> value);
  AttrValue(Tensor value);  // On the host.
  AttrValue(GraphPtr value);
  AttrValue(std::vector<GraphPtr> value);
  AttrValue(HostFunctionPtr value);
  AttrValue(CustomRulePtr value);
  // NOLINTEND(google-explicit-constructor)
  AttrValue(const AttrValue& other);
  AttrValue(AttrValue&& other) noexcept;
  AttrValue& operator=(AttrValue other) noexcept;
  ~AttrValue();

  AttrKind kind() const { return static_cast<AttrKind>(value_.index()); }
  template <typename T>
  const T& as() const {
    return *std::get_if<T>(&value_);
  }
  bool is_list() const {
    return kind() >= AttrKind::kInts && kind() <= AttrKind::kShapes;
  }
  std::vector<AttrValue> items() const;  // Of a list.
  // The graphs of a kGraph or kGraphs attribute; empty for any other.
  absl::Span<const GraphPtr> graphs() const;

  std::string ToString() const;
  // Appends bytes that are equal exactly when the values are. Returns false for
  // the kinds from kTensor on, which cannot be part of a key.
  bool AppendKey(std::string& key) const;

 private:
  std::variant<std::monostate, bool, int64_t, double, std::string, DType,
               PartialShape, Dims, std::vector<double>,
               std::vector<std::string>, std::vector<DType>,
               std::vector<PartialShape>, Tensor, GraphPtr,
               std::vector<GraphPtr>, HostFunctionPtr, CustomRulePtr>
      value_;
};

struct NamedAttr {
  std::string_view name;
  AttrValue value;
};
using NamedAttrs = absl::Span<const NamedAttr>;

}  // namespace tfn

#endif  // CORE_GRAPH_ATTR_H_

// Changes to a graph that go by what its ops take.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/serialize/import/plan.h"
#include "core/serialize/mutation/mutator.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/node_writer.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

constexpr int64_t kMaxElements = 64;
constexpr DType kDTypes[] = {DType::kFloat32, DType::kFloat32, DType::kFloat32,
                             DType::kInt32,   DType::kInt32,   DType::kInt64,
                             DType::kInt64,   DType::kBool,    DType::kString,
                             DType::kFloat64, DType::kFloat16, DType::kBFloat16,
                             DType::kInt8,    DType::kInt16,   DType::kUInt8,
                             DType::kUInt16,  DType::kUInt32,  DType::kUInt64};
constexpr const char* kWords[] = {
    "SAME",       "VALID",      "EXPLICIT",    "NHWC",      "NCHW",
    "NDHWC",      "NCDHW",      "REFLECT",     "SYMMETRIC", "LEFT_LEFT",
    "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT", "bilinear",  "nearest",
    "lanczos3",   "triangle",   "{}",          "%s",        ""};

class NodeMutator {
 public:
  NodeMutator(Mutator& m, wire::GraphDef& graph, wire::FunctionDef* function)
      : m_(m),
        graph_(graph),
        function_(function),
        nodes_(function != nullptr ? *function->mutable_node_def()
                                   : *graph.mutable_node()) {}

  void Change() {
    if (nodes_.empty() || m_.OneIn(10)) return AddOp();
    // Outputs and placeholders are many, and tell little.
    wire::NodeDef* node = &m_.OneOf(nodes_);
    for (int i = 0;
         i < 2 && (node->op() == "Identity" || node->op() == "Placeholder");
         ++i) {
      node = &m_.OneOf(nodes_);
    }
    if (node->op() == "Const" || node->op() == "Placeholder")
      return ChangeConstant(*node);
    const OpDef* const op = FindOp(node->op());
    const int choice = m_.Below(12);
    if (op != nullptr && !op->attrs.empty() && choice < 4) {
      return ChangeAttr(m_.OneOf(op->attrs), *node);
    }
    if (choice == 4) return ChangeOp(*node);
    if (choice == 5) return DropUnused();
    if (node->input().empty()) return;
    std::string& input = *node->mutable_input(m_.Below(node->input_size()));
    if (choice == 6) {
      input = AnyTensor();
      DropPortAttrs();
    } else if (choice < 9) {
      input = Hidden(input);
    } else if (wire::NodeDef* const source = Find(input);
               source != nullptr && source->op() == "Const") {
      ChangeConstant(*source);
    } else {
      input = NewConstant(m_.OneIn(2) ? DType::kFloat32 : DType::kInt32);
    }
  }

 private:
  wire::NodeDef* Find(std::string_view tensor) {
    const std::string_view name = tensor.substr(0, tensor.find(':'));
    const auto found = std::ranges::find(nodes_, name, &wire::NodeDef::name);
    return found == nodes_.end() ? nullptr : &*found;
  }

  wire::NodeDef& Add(std::string_view op,
                     absl::Span<const std::string> inputs = {},
                     NamedAttrs attrs = {}) {
    return AddNode(nodes_, absl::StrCat("n", m_.Below(100'000)), op, inputs,
                   attrs);
  }

  std::string Mention(const wire::NodeDef& node) {
    const OpDef* const op = FindOp(node.op());
    if (op == nullptr || op->outputs.empty()) return node.name();
    const int port = m_.Below(std::ssize(op->outputs));
    return function_ != nullptr
               ? absl::StrCat(node.name(), ":", op->outputs[port].name, ":0")
               : absl::StrCat(node.name(), ":", port);
  }

  std::string AnyTensor() {
    if (function_ != nullptr && !function_->signature().input_arg().empty() &&
        m_.OneIn(3)) {
      return m_.OneOf(function_->signature().input_arg()).name();
    }
    return Mention(m_.OneOf(nodes_));
  }

  Dims Shape() {
    Dims shape(m_.OneIn(2) ? m_.Below(2) : m_.Below(6));
    for (int64_t& size : shape) size = m_.OneIn(12) ? 0 : 1 + m_.Below(3);
    return shape;
  }

  // The elements of `old` as far as they go, and one of them new.
  Tensor Filled(DType dtype, const Dims& shape, const Tensor& old) {
    const int64_t count = NumElements(shape);
    const int64_t changed = m_.Below(count + 1);
    const bool keeps = old && old.dtype() == dtype && old.num_elements() > 0;
    Tensor tensor = Tensor::Zeros(dtype, shape).value();
    VisitDType<kData>(dtype, [&]<typename T>() {
      for (int64_t i = 0; T& element : tensor.mutable_elements<T>()) {
        const bool is_new = i == changed || count == 1;
        if (keeps) element = old.elements<T>()[i % old.num_elements()];
        ++i;
        if (keeps && !is_new) continue;
        if constexpr (std::is_same_v<T, std::string>) {
          element = m_.OneOf(kWords);
        } else if constexpr (std::is_integral_v<T>) {
          element = static_cast<T>(
              is_new ? m_.Integer(static_cast<int64_t>(element)) : m_.Below(4));
        } else {
          element = T(static_cast<float>(m_.Real()));
        }
      }
    });
    return tensor;
  }

  void SetConstant(wire::NodeDef& node, DType dtype, const Dims& shape,
                   const Tensor& old) {
    node.set_op("Const");
    node.clear_attr();
    SetAttr(*node.mutable_attr(), "dtype").set_type(EncodeDType(dtype));
    wire::TensorProto& proto =
        *SetAttr(*node.mutable_attr(), "value").mutable_tensor();
    if (CheckShape(shape).ok() && NumElements(shape) <= kMaxElements) {
      return EncodeTensor(Filled(dtype, shape, old), proto);
    }
    proto.set_dtype(EncodeDType(dtype));
    EncodeShape(shape, *proto.mutable_tensor_shape());
  }

  std::string NewConstant(DType dtype) {
    wire::NodeDef& node = Add("Const");
    SetConstant(node, dtype, Shape(), Tensor());
    return Mention(node);
  }

  void ChangeConstant(wire::NodeDef& node) {
    const auto attr = [&](std::string_view key) -> const wire::AttrValue& {
      const wire::AttrValue* const value = FindAttr(node.attr(), key);
      return value != nullptr ? *value : wire::AttrValue::default_instance();
    };
    int64_t allowance = 8 * kMaxElements;
    const Tensor old =
        DecodeTensor(attr("value").tensor(), allowance).value_or(Tensor());
    DType dtype = DecodeDType(attr("dtype").type()).value_or(DType::kInvalid);
    Dims shape =
        DecodeShape(node.op() == "Const" ? attr("value").tensor().tensor_shape()
                                         : attr("shape").shape())
            .value_or(PartialShape())
            .dims();
    std::ranges::replace(shape, kUnknown, 2);
    const int choice = m_.Below(16);
    if (choice == 0 || !IsIn(dtype, kData)) {
      dtype = dtype == DType::kInt32 && !m_.OneIn(4) ? DType::kInt64
                                                     : m_.OneOf(kDTypes);
      DropPortAttrs();
    } else if (choice == 1) {
      shape.insert(shape.begin() + m_.Below(std::ssize(shape) + 1),
                   m_.Below(3));
    } else if (choice == 2 && !shape.empty()) {
      shape.erase(shape.begin() + m_.Below(std::ssize(shape)));
    } else if (choice < 7 && !shape.empty()) {
      // A tensor with no elements may have sizes that no other can.
      if (choice == 3) m_.OneOf(shape) = 0;
      int64_t& size = m_.OneOf(shape);
      size = std::max<int64_t>(m_.Integer(size), 0);
    }
    SetConstant(node, dtype, shape, old);
  }

  // The same tensor, whose value and maybe shape only a call can tell.
  std::string Hidden(const std::string& tensor) {
    if (function_ != nullptr) return tensor;
    const PartialShape shape =
        m_.OneIn(2) ? PartialShape() : PartialShape::Scalar();
    const std::string flag =
        Add("PlaceholderV2", {}, {{"dtype", DType::kBool}, {"shape", shape}})
            .name();
    return Add("SelectV2", {flag, tensor, tensor}).name();
  }

  void ChangeAttr(const AttrDef& def, wire::NodeDef& node) {
    const wire::AttrValue* const found = FindAttr(node.attr(), def.name);
    wire::AttrValue value = found != nullptr ? *found : wire::AttrValue();
    const auto& functions = graph_.library().function();
    if (def.kind == AttrKind::kBool) {
      value.set_b(m_.OneIn(2));
    } else if (def.kind == AttrKind::kInt) {
      value.set_i(m_.Integer(value.i()));
    } else if (def.kind == AttrKind::kFloat) {
      value.set_f(static_cast<float>(m_.Real()));
    } else if (def.kind == AttrKind::kString && def.name == "equation") {
      std::string& text = *value.mutable_s();
      constexpr const char* kParts[] = {"",  "a",   "b", "i", "j",
                                        "k", "...", ",", "->"};
      text.replace(m_.Below(std::ssize(text) + 1), m_.Below(2),
                   m_.OneOf(kParts));
    } else if (def.kind == AttrKind::kString) {
      value.set_s(m_.OneOf(kWords));
    } else if (def.kind == AttrKind::kDType) {
      value.set_type(EncodeDType(m_.OneOf(kDTypes)));
    } else if (def.kind == AttrKind::kShape) {
      Dims shape = Shape();
      if (!shape.empty() && m_.OneIn(2)) m_.OneOf(shape) = m_.Integer();
      value.clear_shape();
      EncodeShape(m_.OneIn(4) ? PartialShape() : shape, *value.mutable_shape());
    } else if (def.kind == AttrKind::kInts) {
      auto& list = *value.mutable_list()->mutable_i();
      if (list.empty() || m_.OneIn(6))
        list.Resize(m_.OneIn(2) ? 4 : m_.Below(11), 1);
      if (!list.empty()) m_.OneOf(list) = m_.Integer(1);
    } else if (def.kind == AttrKind::kDTypes) {
      value.mutable_list()->add_type(EncodeDType(m_.OneOf(kDTypes)));
    } else if (def.kind > AttrKind::kTensor && !functions.empty()) {
      (def.kind == AttrKind::kGraph ? value.mutable_func()
                                    : value.mutable_list()->add_func())
          ->set_name(m_.OneOf(functions).signature().name());
    }
    SetAttr(*node.mutable_attr(), def.name) = value;
  }

  const OpDef& AnyOp() {
    static const std::vector<const OpDef*> kOps = AllOps();
    return *m_.OneOf(kOps);
  }

  void AddMissingAttrs(const OpDef& op, wire::NodeDef& node) {
    for (const AttrDef& def : op.attrs) {
      if (def.fallback.kind() == AttrKind::kNone &&
          FindAttr(node.attr(), def.name) == nullptr) {
        ChangeAttr(def, node);
      }
    }
  }

  void ChangeOp(wire::NodeDef& node) {
    const OpDef* op = &AnyOp();
    for (int i = 0; i < 50 && std::ssize(op->inputs) != node.input_size(); ++i)
      op = &AnyOp();
    node.set_op(op->name);
    KeepOwnAttrs(*op, node);
    AddMissingAttrs(*op, node);
  }

  // Its result becomes an output, or takes the place of an input.
  void AddOp() {
    const OpDef& op = AnyOp();
    const DType usual = m_.OneIn(2) ? DType::kFloat32 : m_.OneOf(kDTypes);
    std::vector<std::string> inputs;
    for (const Port& port : op.inputs) {
      DType dtype = port.dtype;
      if (!port.type.empty()) {
        dtype = port.type == "T" ? usual
                : m_.OneIn(3)    ? DType::kInt64
                                 : DType::kInt32;
      }
      for (int i = port.count.empty() ? 1 : 2; i > 0; --i) {
        const bool reuses = !IsIn(dtype, kData) || m_.OneIn(3);
        inputs.push_back(reuses && !nodes_.empty()
                             ? AnyTensor()
                             : NewConstant(IsIn(dtype, kData) ? dtype : usual));
      }
    }
    wire::NodeDef* const user = nodes_.empty() ? nullptr : &m_.OneOf(nodes_);
    wire::NodeDef& node = Add(op.name, inputs);
    AddMissingAttrs(op, node);
    if (user != nullptr && !user->input().empty() &&
        (function_ != nullptr || m_.OneIn(3))) {
      user->set_input(m_.Below(user->input_size()), Mention(node));
      return DropPortAttrs();
    }
    if (wire::NodeDef* const output = Find("Identity"))
      output->set_name(Add("NoOp").name() + "x");
    AddNode(nodes_, "Identity", "Identity", {Mention(node)});
  }

  static void KeepOwnAttrs(const OpDef& op, wire::NodeDef& node) {
    AttrEntries& attrs = *node.mutable_attr();
    for (int i = attrs.size(); i-- > 0;) {
      const std::string& key = attrs[i].key();
      if (op.FindAttr(key) < 0 && key != "num_outs") attrs.DeleteSubrange(i, 1);
    }
  }

  // The reader needs none of those like T, so dtypes are then free to change.
  void DropPortAttrs() {
    for (wire::NodeDef& node : nodes_) {
      const OpDef* const op = FindOp(node.op());
      if (op != nullptr && !op->expand) KeepOwnAttrs(*op, node);
    }
  }

  void DropUnused() {
    if (function_ != nullptr) return;
    absl::flat_hash_set<std::string> used = {"Identity"};
    for (const wire::NodeDef& node : nodes_) {
      for (const std::string& input : node.input()) {
        used.emplace(TensorName::Parse(input).value_or(TensorName()).node);
      }
    }
    for (int i = nodes_.size(); i-- > 0;) {
      if (!used.contains(nodes_[i].name())) nodes_.DeleteSubrange(i, 1);
    }
  }

  Mutator& m_;
  wire::GraphDef& graph_;
  wire::FunctionDef* const function_;  // Null for the graph's own nodes.
  NodeList& nodes_;
};

}  // namespace

void Mutator::ChangeNodes(wire::GraphDef& graph, bool prefers_functions) {
  wire::FunctionDef* function = nullptr;
  if (!graph.library().function().empty() &&
      !OneIn(prefers_functions ? 8 : 2)) {
    function = &OneOf(*graph.mutable_library()->mutable_function());
  }
  NodeMutator(*this, graph, function).Change();
}

}  // namespace tfn

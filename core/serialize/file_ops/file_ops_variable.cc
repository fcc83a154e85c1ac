// Ops on variables. Most have two forms: one takes a resource and gives
// nothing, and TensorFlow 1's takes a reference and gives it back.

#include <deque>

#include "absl/strings/str_replace.h"
#include "core/ops/state/effects.h"
#include "core/serialize/file_ops/file_op_kit.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

using Update = absl::Status (*)(const FileCall&);

absl::Status Set(const Value& handle, const Value& value) {
  return AssignVariable(handle, value).status();
}
absl::Status Raise(const Value& handle, const Value& step) {
  return AssignAddVariable(handle, step).status();
}
absl::Status Lower(const Value& handle, const Value& step) {
  return AssignSubVariable(handle, step).status();
}

absl::Status Assign(const FileCall& c) { return Set(c[0], c[1]); }
absl::Status AssignAdd(const FileCall& c) { return Raise(c[0], c[1]); }
absl::Status AssignSub(const FileCall& c) { return Lower(c[0], c[1]); }

enum class Combine : uint8_t { kReplace, kAdd, kSubtract };

template <Combine kHow, bool kByRows>
absl::Status Scatter(const FileCall& c) {
  Value indices = c[1];
  Value updates = kHow == Combine::kSubtract ? -c[2] : c[2];
  if (kByRows) {
    // One update may stand for all.
    updates =
        BroadcastTo(updates, Shape(Gather(ReadVariable(c[0]), indices, 0)));
    indices = ExpandDims(indices, -1);
  }
  return (kHow == Combine::kReplace
              ? ScatterNdUpdateVariable(c[0], indices, updates)
              : ScatterNdAddVariable(c[0], indices, updates))
      .status();
}

absl::Status GradientDescent(const FileCall& c) {
  return Lower(c[0], c[2] * c[1]);
}

absl::Status Momentum(const FileCall& c) {
  const Value &rate = c[2], &grad = c[3], &momentum = c[4];
  const Value sum = ReadVariable(c[1]) * momentum + grad;
  TFN_RETURN_IF_ERROR(Set(c[1], sum));
  return Lower(c[0], c.attr<bool>("use_nesterov")
                         ? grad * rate + sum * momentum * rate
                         : sum * rate);
}

absl::Status KerasMomentum(const FileCall& c) {
  const Value &rate = c[2], &grad = c[3], &momentum = c[4];
  const Value velocity = ReadVariable(c[1]) * momentum - grad * rate;
  TFN_RETURN_IF_ERROR(Set(c[1], velocity));
  return Raise(c[0], c.attr<bool>("use_nesterov")
                         ? velocity * momentum - grad * rate
                         : velocity);
}

// Moves a running mean towards `value`, and gives it.
Value Track(const Value& handle, const Value& value, const Value& decay) {
  const Value old = ReadVariable(handle);
  Value mean = old + (value - old) * (1 - decay);
  TFN_RETURN_IF_ERROR(Set(handle, mean));
  return mean;
}

absl::Status Adam(const FileCall& c) {
  const Value &rate = c[5], &beta1 = c[6], &beta2 = c[7], &grad = c[9];
  Value first = Track(c[1], grad, beta1);
  const Value second = Track(c[2], grad * grad, beta2);
  if (c.attr<bool>("use_nesterov")) first = grad * (1 - beta1) + beta1 * first;
  const Value size = rate * Sqrt(1 - c[4]) / (1 - c[3]);
  return Lower(c[0], first * size / (Sqrt(second) + c[8]));
}

absl::Status RmsProp(const FileCall& c) {
  const Value &rate = c[3], &momentum = c[5], &grad = c[7];
  const Value square = Track(c[1], grad * grad, c[4]);
  const Value step =
      ReadVariable(c[2]) * momentum + grad * rate / Sqrt(square + c[6]);
  TFN_RETURN_IF_ERROR(Set(c[2], step));
  return Lower(c[0], step);
}

absl::Status Adagrad(const FileCall& c) {
  const Value& grad = c.inputs().back();
  if (c.attr<bool>("update_slots")) {
    TFN_RETURN_IF_ERROR(Raise(c[1], grad * grad));
  }
  Value root = Sqrt(ReadVariable(c[1]));
  if (c.inputs().size() == 5) root = root + c[3];
  return Lower(c[0], grad * c[2] / root);
}

// A variable never loses its value, but may get one after it is traced.
absl::StatusOr<Values> IsInitialized(const FileCall& c) {
  if (c[0].is_eager() && !c[0].tensor().object<Variable>().Read().ok()) {
    return Unimplemented("it asks whether a variable has a value yet");
  }
  return One(Constant(Tensor::Scalar(true)));
}

class Table {
 public:
  // Either name may be empty. `inputs` has T, or in the first form `type`.
  template <Update kUpdate>
  void Add(std::string_view of_resource, std::string_view of_reference,
           std::string_view inputs, std::vector<AttrDef> attrs = {},
           std::string_view type = "T") {
    if (!of_resource.empty()) {
      ops.push_back(
          {Def(of_resource,
               absl::StrReplaceAll(absl::StrCat(inputs, ", ->"),
                                   {{": T,", absl::StrCat(": ", type, ",")}}),
               attrs),
           [](const FileCall& c) -> absl::StatusOr<Values> {
             TFN_RETURN_IF_ERROR(kUpdate(c));
             return Values();
           }});
    }
    if (of_reference.empty()) return;
    const bool applies = of_reference.starts_with("Apply");
    ops.push_back(
        {Def(of_reference,
             absl::StrCat(inputs, applies ? " -> out: T" : " -> output_ref: T"),
             attrs),
         [](const FileCall& c) -> absl::StatusOr<Values> {
           TFN_RETURN_IF_ERROR(kUpdate(c));
           return One(c[0]);
         }});
  }

  std::vector<FileOp> ops;

 private:
  static OpDef Def(std::string_view name, std::string signature,
                   std::vector<AttrDef> attrs) {
    static auto* const kept = new std::deque<std::string>;
    return {.name = name,
            .signature = kept->emplace_back(std::move(signature)),
            .types = {{"Tindices", kIndices}},
            .attrs = std::move(attrs),
            .effect = Effect::kWrites};
  }
};

void AddWrites(Table& table) {
  using enum Combine;
  constexpr std::string_view kValue = "ref: resource, value: T";
  table.Add<Assign>("", "Assign", kValue);
  table.Add<AssignAdd>("", "AssignAdd", kValue);
  table.Add<AssignSub>("", "AssignSub", kValue);

  constexpr std::string_view kParts =
      "ref: resource, indices: Tindices, updates: T";
  table.Add<Scatter<kReplace, true>>("ResourceScatterUpdate", "ScatterUpdate",
                                     kParts, {}, "dtype");
  table.Add<Scatter<kAdd, true>>("ResourceScatterAdd", "ScatterAdd", kParts, {},
                                 "dtype");
  table.Add<Scatter<kSubtract, true>>("ResourceScatterSub", "ScatterSub",
                                      kParts, {}, "dtype");
  table.Add<Scatter<kReplace, false>>("", "ScatterNdUpdate", kParts);
  table.Add<Scatter<kAdd, false>>("", "ScatterNdAdd", kParts);
  table.Add<Scatter<kSubtract, false>>("ResourceScatterNdSub", "ScatterNdSub",
                                       kParts);
}

void AddOptimizers(Table& table) {
  const AttrDef nesterov = {"use_nesterov", false};
  const AttrDef slots = {"update_slots", true};
  constexpr std::string_view kMomentum =
      "var: resource, accum: resource, lr: T, grad: T, momentum: T";
  table.Add<GradientDescent>("ResourceApplyGradientDescent",
                             "ApplyGradientDescent",
                             "var: resource, alpha: T, delta: T");
  table.Add<Momentum>("ResourceApplyMomentum", "ApplyMomentum", kMomentum,
                      {nesterov});
  table.Add<KerasMomentum>("ResourceApplyKerasMomentum", "", kMomentum,
                           {nesterov});
  table.Add<Adam>(
      "ResourceApplyAdam", "ApplyAdam",
      "var: resource, m: resource, v: resource, beta1_power: T, beta2_power: "
      "T, lr: T, beta1: T, beta2: T, epsilon: T, grad: T",
      {nesterov});
  table.Add<RmsProp>("ResourceApplyRMSProp", "ApplyRMSProp",
                     "var: resource, ms: resource, mom: resource, lr: T, rho: "
                     "T, momentum: T, epsilon: T, grad: T");
  table.Add<Adagrad>("ResourceApplyAdagrad", "ApplyAdagrad",
                     "var: resource, accum: resource, lr: T, grad: T", {slots});
  table.Add<Adagrad>(
      "ResourceApplyAdagradV2", "ApplyAdagradV2",
      "var: resource, accum: resource, lr: T, epsilon: T, grad: T", {slots});
}

}  // namespace

std::vector<FileOp> VariableFileOps() {
  const AttrDef dtype = {"dtype", AttrKind::kDType};
  // The replay does the three that make variables, as it keeps them.
  const std::vector<AttrDef> made = {dtype,
                                     {"shape", PartialShape()},
                                     {"container", ""},
                                     {"shared_name", ""},
                                     {"debug_name", ""},
                                     {"allowed_devices", Dims()}};
  Table table;
  table.ops = {
      {{.name = "VarHandleOp",
        .signature = "-> resource: resource",
        .attrs = made}},
      {{.name = "VariableV2", .signature = "-> ref: dtype", .attrs = made}},
      {{.name = "Variable", .signature = "-> ref: dtype", .attrs = made}},
      {{.name = "VarIsInitializedOp",
        .signature = "resource: resource -> is_initialized: bool"},
       IsInitialized},
      {{.name = "IsVariableInitialized",
        .signature = "ref: resource -> is_initialized: bool",
        .attrs = {dtype}},
       IsInitialized},
      {{.name = "DisableCopyOnRead", .signature = "resource: resource ->"},
       [](const FileCall&) -> absl::StatusOr<Values> { return Values(); }},
      {{.name = "VariableShape",
        .signature = "input: resource -> output: out_type",
        .attrs = {{"out_type", DType::kInt32}}},
       [](const FileCall& c) {
         return One(Shape(ReadVariable(c[0]), c.attr<DType>("out_type")));
       }},
      {{.name = "ResourceGather",
        .signature = "resource: resource, indices: Tindices -> output: dtype",
        .attrs = {dtype, {"batch_dims", 0}}},
       [](const FileCall& c) {
         const int64_t batch = c.attr<int64_t>("batch_dims");
         return One(Gather(ReadVariable(c[0]), c[1], batch, batch));
       }},
      {{.name = "ResourceGatherNd",
        .signature = "resource: resource, indices: Tindices -> output: dtype",
        .attrs = {dtype}},
       [](const FileCall& c) {
         return One(GatherNd(ReadVariable(c[0]), c[1]));
       }},
  };
  AddWrites(table);
  AddOptimizers(table);
  return std::move(table.ops);
}

}  // namespace tfn

// The nodes that shape a graph and compute nothing. The plan and the replay
// give most of them their meaning, and need only their ports from here.

#include "core/ops/state/effects.h"
#include "core/serialize/file_ops/file_op_kit.h"

namespace tfn {
namespace {

absl::StatusOr<Values> First(const FileCall& c) { return One(c[0]); }

FileOp Marker(std::string_view name, std::string_view signature,
              std::vector<AttrDef> attrs = {}) {
  return {{.name = name,
           .signature = signature,
           .types = {{"T", kAnyDType}},
           .attrs = std::move(attrs)},
          First};
}

// It stands for a result that the other arm of a branch gives.
absl::StatusOr<Values> FakeParam(const FileCall& c) {
  const DType dtype = c.attr<DType>("dtype");
  if (!IsIn(dtype, kData)) return Unimplemented("a FakeParam of ", dtype);
  Dims shape = c.attr<PartialShape>("shape").dims();
  std::ranges::replace(shape, kUnknown, 0);
  return One(Zeros(shape, dtype));
}

// It prints on every call, whatever `first_n` says.
absl::StatusOr<Values> PrintAndPass(const FileCall& c) {
  Values parts = {Constant(Tensor::Scalar(c.attr<std::string>("message")))};
  std::string format = "{}";
  for (const Value& value : c.inputs().subspan(1)) {
    parts.push_back(value);
    format += "{}";
  }
  TFN_RETURN_IF_ERROR(
      Print(format, "{}", parts, "stderr", c.attr<int64_t>("summarize"), "\n")
          .status());
  return First(c);
}

}  // namespace

std::vector<FileOp> FlowFileOps() {
  const std::vector<AttrDef> enter = {{"frame_name", AttrKind::kString},
                                      {"is_constant", false}};
  return {
      Marker("Switch",
             "data: T, pred: bool -> output_false: T, output_true: T"),
      Marker("RefSwitch",
             "data: resource, pred: bool -> output_false: T, output_true: T"),
      Marker("_SwitchN", "data: T, output_index: int32 -> outputs: num_outs*T"),
      Marker("Merge", "inputs: N*T -> output: T, value_index: int32"),
      Marker("Enter", "data: T -> output: T", enter),
      Marker("RefEnter", "data: resource -> output: T", enter),
      Marker("Exit", "data: T -> output: T"),
      Marker("NextIteration", "data: T -> output: T"),
      Marker("LoopCond", "input: bool -> output: bool"),
      Marker("RefIdentity", "input: T -> output: T"),
      {{.name = "PlaceholderV2",
        .signature = "-> output: dtype",
        .attrs = {{"dtype", AttrKind::kDType}, {"shape", PartialShape()}}},
       [](const FileCall&) -> absl::StatusOr<Values> {
         return InvalidArgument("a placeholder must be fed");
       }},
      {{.name = "FakeParam",
        .signature = "-> output: dtype",
        .types = {{"dtype", kAnyDType}},
        .attrs = {{"dtype", AttrKind::kDType}, {"shape", PartialShape()}}},
       FakeParam},
      {{.name = "Print",
        .signature = "input: T, data: *U -> output: T",
        .attrs = {{"message", ""}, {"first_n", -1}, {"summarize", 3}},
        .effect = Effect::kWrites},
       PrintAndPass},
  };
}

}  // namespace tfn

// Printing and assertions.

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <memory>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/numerics_check.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/math/complex.h"
#include "core/ops/state/effects.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

constexpr std::string_view kFileScheme = "file://";

absl::StatusOr<std::vector<std::string_view>> TemplateParts(const Node& node) {
  const auto& placeholder = node.attr<std::string>("placeholder");
  if (placeholder.empty()) return InvalidArgument("the placeholder is empty");
  std::vector<std::string_view> parts =
      absl::StrSplit(node.attr<std::string>("template"), placeholder);
  if (parts.size() == node.inputs.size() + 1) return parts;
  return InvalidArgument("the template has ", parts.size() - 1,
                         " placeholders for ", node.inputs.size(), " tensors");
}

bool IsOneString(const TensorSpec& spec) {
  return spec.dtype == DType::kString && spec.shape.rank() == 0;
}

absl::Status RunFormat(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const std::vector<std::string_view> parts,
                       TemplateParts(c.node()));
  std::string text(parts[0]);
  for (int i = 0; i < c.num_inputs(); ++i) {
    TFN_ASSIGN_OR_RETURN(const Tensor value, c.OnHost(i));
    std::string shown = FormatElements(value, c.attr<int64_t>("summarize"));
    if (IsOneString(TensorSpec::Of(value)))
      shown = absl::StrCat("\"", absl::Utf8SafeCEscape(shown), "\"");
    absl::StrAppend(&text, shown, parts[i + 1]);
  }
  return c.Output(Tensor::Scalar(text));
}

absl::Status InferPrint(InferContext& c) {
  const auto& stream = c.attr<std::string>("output_stream");
  if (stream == "stdout" || stream == "stderr" || stream.starts_with("log(") ||
      stream.starts_with(kFileScheme)) {
    return c.CheckScalar(0);
  }
  return InvalidArgument("output_stream must be stdout, stderr or start with ",
                         kFileScheme, ", but is ", stream);
}

absl::Status RunPrint(HostContext& c) {
  if (c.input(0).rank() != 0)
    return InvalidArgument("the text must be a scalar");
  const std::string text =
      c.input(0).elements<std::string>()[0] + c.attr<std::string>("end");
  const auto& name = c.attr<std::string>("output_stream");
  std::FILE* stream = name == "stdout" ? stdout : stderr;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(nullptr, std::fclose);
  if (name.starts_with(kFileScheme)) {
    file.reset(stream = std::fopen(name.c_str() + kFileScheme.size(), "ae"));
  }
  if (stream == nullptr ||
      std::fwrite(text.data(), 1, text.size(), stream) != text.size() ||
      std::fflush(stream) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot write to ", name));
  }
  return absl::OkStatus();
}

// "[1 2 3...]": the first `limit` elements, or all if that is negative.
std::string Summary(const Tensor& value, int64_t limit) {
  const int64_t count = value.num_elements();
  const int64_t shown =
      limit < 0 || value.rank() == 0 ? count : std::min(count, limit);
  if (value.rank() == 0) return absl::StrCat("[", FormatElements(value), "]");
  std::string text = FormatElements(value.View(value.dtype(), {shown}), -1);
  if (shown < count) text.insert(text.size() - 1, "...");
  return text;
}

// Only an assertion that fails needs the host.
absl::Status LowerAssert(LowerContext& c) {
  if (c.info(0).shape.num_elements() == 1) {
    const Tensor& known = c.info(0).constant;
    if (known && IntAt(known, 0) != 0) return absl::OkStatus();
    if (c.may_assume()) {
      c.Assume(prim::Reshape(c.input(0), {}));
      return absl::OkStatus();
    }
  }
  return Unimplemented("it checks an assertion");
}

absl::Status RunAssert(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const int64_t holds, c.Int(0));
  if (holds != 0) return absl::OkStatus();
  std::string message = "assertion failed:";
  for (int i = 1; i < c.num_inputs(); ++i) {
    TFN_ASSIGN_OR_RETURN(const Tensor value, c.OnHost(i));
    absl::StrAppend(&message, " ",
                    Summary(value, c.attr<int64_t>("summarize")));
  }
  return InvalidArgument(message);
}

// It fails if it does for any row, and shows the data of the first such row.
void BatchAssert(BatchContext& c) {
  const Value holds = Reshape(c.Batched(0), Stack({c.rows()}));
  const Value first =
      ReduceMin(Select(holds, c.rows() - 1, Range(0, c.rows(), 1)));
  // With no rows, there is none to show.
  const Value shown = Fill(Stack({Minimum(c.rows(), IntConstant(1))}), first);
  Values inputs(c.inputs().begin(), c.inputs().end());
  inputs[0] = c.is_batched(0)
                  ? ReduceAll(holds)
                  : LogicalOr(c.input(0), Equal(c.rows(), IntConstant(0)));
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (c.is_batched(i)) inputs[i] = Gather(inputs[i], shown, 0);
  }
  c.SetOutputs(c.Reapply(inputs));
}

absl::Status RunCheckNumerics(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Tensor x, c.OnHost(0));
  bool has_nan = false;
  bool has_inf = false;
  VisitDType<kFloats>(x.dtype(), [&]<typename T>() {
    using Wide = std::conditional_t<std::is_class_v<T>, float, T>;
    for (const T element : x.elements<T>()) {
      has_nan |= std::isnan(static_cast<Wide>(element));
      has_inf |= std::isinf(static_cast<Wide>(element));
    }
  });
  if (!has_nan && !has_inf) return c.Output(c.input(0));
  return InvalidArgument(
      c.attr<std::string>("message"), " : Tensor had ", has_inf ? "Inf" : "",
      has_inf && has_nan ? " and " : "", has_nan ? "NaN" : "", " values");
}

// What the assertions about elements take after their operands.
using Message = const std::optional<AuxSpan>&;

// Fails unless all of `holds` is true, and shows the operands as x and y.
absl::Status AssertAll(const Value& holds, std::string_view claim,
                       ValueSpan operands, Message message, int64_t summarize) {
  TFN_RETURN_IF_ERROR(holds.status());
  const auto text = [](const auto&... parts) {
    return Constant(Tensor::Scalar(absl::StrCat(parts...)));
  };
  Values data;
  if (message) data.assign(message->begin(), message->end());
  data.push_back(text("Condition ", claim, " did not hold element-wise:"));
  for (const Value& operand : operands) {
    data.push_back(text(&operand == operands.data() ? "x" : "y", " ="));
    data.push_back(operand);
  }
  return Assert(ReduceAll(holds), data, summarize).status();
}

absl::Status AssertNear(const Value& x, const Value& y,
                        const std::optional<Convertible>& rtol,
                        const std::optional<Convertible>& atol, Message message,
                        int64_t summarize) {
  if (!IsInexact(x.dtype()))
    return TypeError("assert_near needs floats, but `x` has the dtype ",
                     x.dtype());
  const DType real = RealDTypeOf(x.dtype());
  const auto or_usual = [&](const std::optional<Convertible>& given) {
    return given ? given->As(real)
                 : Constant(real, std::ldexp(10.0, 1 - DigitsOf(real)));
  };
  const Value tolerance = Modulus(y) * or_usual(rtol) + or_usual(atol);
  return AssertAll(LessEqual(Modulus(x - y), tolerance), "x ~= y", {x, y},
                   message, summarize);
}

constexpr std::string_view kOfOne =
    "x, message: message_data = None, summarize=None or 3, name=None";
constexpr std::string_view kOfTwo =
    "x, y, message: message_data = None, summarize=None or 3, name=None";

struct Comparison {
  Value (*holds)(const Value& x, const Value& y);
  std::string_view claim;
  ApiDef api;  // With kOfOne, y is 0.
};

// clang-format off
constexpr Comparison kComparisons[] = {
    {Equal, "x == y", {"tf.assert_equal tf.debugging.assert_equal", kOfTwo,
     "Fails unless `x == y` everywhere.", "tf.debugging.assert_equal([1, 2], 1) -> InvalidArgumentError"}},
    {Less, "x < y", {"tf.assert_less tf.debugging.assert_less", kOfTwo,
     "Fails unless `x < y` everywhere.", "tf.debugging.assert_less([1, 2], 2) -> InvalidArgumentError"}},
    {LessEqual, "x <= y", {"tf.debugging.assert_less_equal", kOfTwo,
     "Fails unless `x <= y` everywhere.", "tf.debugging.assert_less_equal([1, 2], 1) -> InvalidArgumentError"}},
    {Greater, "x > y", {"tf.assert_greater tf.debugging.assert_greater", kOfTwo,
     "Fails unless `x > y` everywhere.", "tf.debugging.assert_greater([1, 2], 1) -> InvalidArgumentError"}},
    {GreaterEqual, "x >= y", {"tf.debugging.assert_greater_equal", kOfTwo,
     "Fails unless `x >= y` everywhere.", "tf.debugging.assert_greater_equal([1, 2], 2) -> InvalidArgumentError"}},
    {Greater, "x > 0", {"tf.debugging.assert_positive", kOfOne,
     "Fails unless `x > 0` everywhere.", "tf.debugging.assert_positive([1, 0]) -> InvalidArgumentError"}},
    {GreaterEqual, "x >= 0", {"tf.debugging.assert_non_negative", kOfOne,
     "Fails unless `x >= 0` everywhere.", "tf.debugging.assert_non_negative([1, 0]) -> None"}},
    {Less, "x < 0", {"tf.debugging.assert_negative", kOfOne,
     "Fails unless `x < 0` everywhere.", "tf.debugging.assert_negative([-1, 0]) -> InvalidArgumentError"}},
    {LessEqual, "x <= 0", {"tf.debugging.assert_non_positive", kOfOne,
     "Fails unless `x <= 0` everywhere.", "tf.debugging.assert_non_positive([-1, 0]) -> None"}},
};
// clang-format on

// A builder has no captures, so each entry of the table gets an instance.
template <size_t kIndex = 0>
void DefineComparisons() {
  static constexpr const Comparison& kOwn = kComparisons[kIndex];
  if constexpr (kOwn.api.parameters == kOfOne) {
    RegisterApi(kOwn.api,
                [](const Value& x, Message message, int64_t summarize) {
                  return AssertAll(kOwn.holds(x, Like(x, 0)), kOwn.claim, {x},
                                   message, summarize);
                });
  } else {
    RegisterApi(kOwn.api, [](const Value& x, const Value& y, Message message,
                             int64_t summarize) {
      return AssertAll(kOwn.holds(x, y), kOwn.claim, {x, y}, message,
                       summarize);
    });
  }
  if constexpr (kIndex + 1 < std::size(kComparisons))
    DefineComparisons<kIndex + 1>();
}

// It prints on every call, whatever `first_n` says.
Expansion PrintAndPass(const ExpandContext& c) {
  Value text = Constant(Tensor::Scalar(c.attr<std::string>("message")));
  for (const Value& value : c.inputs().subspan(1)) {
    text = text + Apply("StringFormat", {value},
                        {{"summarize", c.attr<int64_t>("summarize")}});
  }
  TFN_RETURN_IF_ERROR(Apply("PrintV2", {text}).status());
  return c[0];
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "StringFormat",
      .signature = "inputs: *T -> output: string",
      .attrs = {{"template", "%s"}, {"placeholder", "%s"}, {"summarize", 3}},
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(TemplateParts(c.node()).status());
        return InferScalars(c);
      },
      .run_on_host = RunFormat,
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "PrintV2",
      .signature = "input: string ->",
      .attrs = {{"output_stream", "stderr"}, {"end", "\n"}},
      .effect = Effect::kWrites,
      .kind = OpKind::kPrint,
      .infer = InferPrint,
      .run_on_host = RunPrint,
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "Assert",
      .signature = "condition: bool, data: *T ->",
      .attrs = {{"summarize", 3}},
      .effect = Effect::kWrites,
      .infer = InferScalars,
      .lower = LowerAssert,
      .run_on_host = RunAssert,
      .batch = BatchAssert,
  });
  RegisterOp({
      .name = "CheckNumerics",
      .signature = "tensor: T -> output: T",
      .types = {{"T", kFloats}},
      .attrs = {{"message", AttrKind::kString}},
      .effect = Effect::kWrites,
      .infer = InferSameShape,
      .run_on_host = RunCheckNumerics,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return CheckNumerics(
                  c.grad(),
                  "the gradient of " + c.attr<std::string>("message"));
            });
          },
      .batch =
          [](BatchContext& c) {
            c.SetOutput(0, Apply(c.op(), c.inputs(), c.attrs()),
                        c.is_batched(0));
          },
  });
  RegisterExpansion({.name = "CheckNumericsV2",
                     .signature = "tensor: T -> output: T",
                     .attrs = {{"message", AttrKind::kString}}},
                    [](const ExpandContext& c) {
                      return Apply(
                          "CheckNumerics", c.inputs(),
                          {{"message", c.attr<std::string>("message")}});
                    });
  RegisterExpansion(
      {.name = "Print",
       .signature = "input: T, data: *U -> output: T",
       .attrs = {{"message", ""}, {"first_n", -1}, {"summarize", 3}},
       .effect = Effect::kWrites},
      PrintAndPass);
  RegisterBuilder("print", Print);
  DefineComparisons();
  RegisterApi(
      {.names = "tf.debugging.assert_near",
       .parameters = "x, y, rtol=None, atol=None, message: message_data = "
                     "None, summarize=None or 3, name=None",
       .doc = "Fails unless `abs(x - y) <= atol + rtol * abs(y)`. Both default "
              "to 10 times the epsilon.",
       .example =
           "tf.debugging.assert_near(1.0, 1.001) -> InvalidArgumentError"},
      AssertNear);
  RegisterApi(
      {.names = "tf::assert_that tf.Assert tf.debugging.Assert",
       .parameters = "condition: truths, data: assertion_data = ... or [], "
                     "summarize=None or 3, name=None",
       .doc = "Fails unless the bool scalar `condition` holds, and shows "
              "`summarize` elements of `data`. Like all assertions, it runs on "
              "each call of a traced function, in program order.",
       .example = "tf.Assert(False, ['too late']) -> InvalidArgumentError"},
      [](const Aux& condition, AuxSpan data, int64_t summarize) {
        return Assert(condition, data, summarize).status();
      });
  RegisterApi({.names = "tf.debugging.check_numerics",
               .parameters = "tensor, message, name=None",
               .doc = "`tensor`, unless it holds a NaN or an infinity.",
               .example = "tf.debugging.check_numerics(math.nan, 'loss') -> "
                          "InvalidArgumentError"},
              CheckNumerics);
  RegisterApi(
      {.names = "tf.debugging.enable_check_numerics",
       .parameters =
           "stack_height_limit: ignored = 30, path_length_limit: ignored = 50",
       .doc = "From now on, an op of this thread fails if its result or its "
              "gradient holds a NaN or an infinity.\n\nA function has the "
              "checks if it is traced while they are on. Each is a host step, "
              "so they are slow.",
       .example = "[tf.debugging.enable_check_numerics(), "
                  "tf.debugging.disable_check_numerics()][0] -> None"},
      [] {
        SetCheckingNumerics(true);
        return absl::OkStatus();
      });
  RegisterApi({.names = "tf.debugging.disable_check_numerics",
               .doc = "Undoes `enable_check_numerics` for this thread.",
               .example = "tf.debugging.disable_check_numerics() -> None"},
              [] {
                SetCheckingNumerics(false);
                return absl::OkStatus();
              });
  RegisterApi({.names = "tf.debugging.assert_all_finite",
               .parameters = "x, message, name=None",
               .doc = "As `check_numerics`, but its gradient is not checked.",
               .example = "tf.debugging.assert_all_finite(math.inf, 'loss') -> "
                          "InvalidArgumentError"},
              [](const Value& x, std::string_view message) -> Value {
                TFN_RETURN_IF_ERROR(CheckNumerics(x, message).status());
                return Identity(x);
              });
  RegisterApi(
      {.names = "tf.debugging.assert_none_equal",
       .parameters =
           "x, y, summarize=None or 3, message: message_data = None, name=None",
       .doc = "Fails unless `x != y` everywhere.",
       .example =
           "tf.debugging.assert_none_equal([1, 2], 2) -> InvalidArgumentError"},
      [](const Value& x, const Value& y, int64_t summarize, Message message) {
        return AssertAll(NotEqual(x, y), "x != y", {x, y}, message, summarize);
      });
});

}  // namespace

Value Print(std::string_view format, std::string_view placeholder,
            ValueSpan values, std::string_view output_stream, int64_t summarize,
            std::string_view end) {
  // A string that stands alone is not quoted.
  const bool is_bare = format == placeholder && values.size() == 1 &&
                       IsOneString(values[0].spec());
  const Value text = is_bare ? values[0]
                             : Apply("StringFormat", values,
                                     {{"template", format},
                                      {"placeholder", placeholder},
                                      {"summarize", summarize}});
  return Apply("PrintV2", {text},
               {{"output_stream", output_stream}, {"end", end}});
}

Value Assert(const Aux& condition, ValueSpan data, int64_t summarize) {
  Values inputs = {condition};
  inputs.insert(inputs.end(), data.begin(), data.end());
  // TensorFlow's op needs some data.
  if (data.empty())
    inputs.push_back(
        Constant(Tensor::Scalar<std::string>("the condition is false")));
  return Apply("Assert", inputs, {{"summarize", summarize}});
}

Value CheckNumerics(const Value& x, std::string_view message) {
  return Apply("CheckNumerics", {x}, {{"message", message}});
}

}  // namespace tfn

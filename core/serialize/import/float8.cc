#include "core/serialize/import/float8.h"

#include <cmath>

#include "core/ops/kit/op_kit.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"

namespace tfn {
namespace {

struct Format {
  wire::DataType type;
  int fraction_bits;
  int least_exponent;  // Of its normal numbers.
  double largest;
  double overflow;  // What a greater number becomes.
};
constexpr Format kFormats[] = {
    {wire::DT_FLOAT8_E4M3FN, 3, -6, 448, NAN},
    {wire::DT_FLOAT8_E5M2, 2, -14, 57344, INFINITY},
};

// One side of a Cast.
struct Side {
  Side(const wire::NodeDef& node, std::string_view attr) {
    const wire::AttrValue* const value = FindAttr(node.attr(), attr);
    if (value == nullptr) return;
    dtype = DecodeDType(value->type()).value_or(DType::kInvalid);
    for (const Format& each : kFormats) {
      if (each.type != value->type()) continue;
      format = &each;
      dtype = DType::kFloat32;
    }
  }

  DType dtype = DType::kInvalid;  // In which it is held.
  const Format* format = nullptr;
};

// The gradient passes straight through, as for any cast.
Value Rounded(const Value& x, const Format& format) {
  const Value plain = StopGradient(x);
  const Value bits = Apply("Bitcast", {plain}, {{"type", DType::kInt32}});
  const Value power =
      Apply("Bitcast", {Apply("BitwiseAnd", {bits, Like(bits, 0x7f800000)})},
            {{"type", DType::kFloat32}});
  const Value step = Maximum(power, Like(x, std::exp2(format.least_exponent))) *
                     std::exp2(-format.fraction_bits);
  const Value rounded = Apply("Rint", {plain / step}) * step;
  // To subtract the zero keeps the sign of a zero.
  return Select(LessEqual(Abs(rounded), Like(x, format.largest)),
                rounded - (plain - x), plain * format.overflow);
}

}  // namespace

bool IsFloat8Cast(const wire::NodeDef& node) {
  if (node.op() != "Cast") return false;
  const Side from(node, "SrcT"), to(node, "DstT");
  const wire::AttrValue* const truncates = FindAttr(node.attr(), "Truncate");
  return (from.format != nullptr || to.format != nullptr) &&
         IsFloat(from.dtype) && IsFloat(to.dtype) &&
         (truncates == nullptr || !truncates->b());
}

Value ApplyFloat8Cast(const wire::NodeDef& node, ValueSpan inputs) {
  const Side from(node, "SrcT"), to(node, "DstT");
  if (inputs.size() != 1 || inputs[0].dtype() != from.dtype)
    return InvalidArgument("it must have one input, of the dtype SrcT");
  const Value x = Cast(inputs[0], to.dtype);
  return to.format == nullptr ? x : Rounded(x, *to.format);
}

}  // namespace tfn

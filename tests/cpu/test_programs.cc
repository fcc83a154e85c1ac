#include "tests/cpu/test_programs.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>

#include "core/runtime/devices.h"

namespace tfn::conformance {

std::string LimitedIsa() {
  const char* const isa = secure_getenv("LIMITED_ISA");
  return isa != nullptr ? isa : "";
}

const Device& Cpu() {
  // Bazel runs tests and binaries at the root of their data files.
  static const Device* const device =
      LoadPlugin("plugins/xnnpack/libtracefn_xnnpack" +
                 (LimitedIsa().empty() ? "" : "_" + LimitedIsa()) + ".so")
          .value()
          .front();
  return *device;
}

Compiled::Compiled(Case given, std::vector<int32_t> sharing)
    : case_(std::move(given)), sharing_(std::move(sharing)) {
  const Program& program = case_.program;
  sharing_.resize(program.outputs.size(), -1);
  kernel_ = Cpu().Compile(program, absl::MakeSpan(sharing_)).value();
  for (const Tensor& input : case_.inputs) inputs_.push_back(&input);
  for (ValueId id : program.outputs)
    outputs_.push_back(AllocateValue(program.type(id)).value());
  for (Tensor& output : outputs_) output_pointers_.push_back(&output);
}

Tensor Compiled::TakeOutput(size_t i) {
  const Program& program = case_.program;
  return std::exchange(outputs_[i],
                       AllocateValue(program.type(program.outputs[i])).value());
}

Term Weights(CaseBuilder& c, const Dims& shape) {
  return c.builder().Constant(c.Fill(DType::kFloat32, shape));
}

Window SameWindow(const Dims& image, int64_t filters, int64_t side,
                  int64_t stride, int64_t groups) {
  const auto padding = [&](int64_t size) {
    return std::max<int64_t>(0, (size - 1) / stride * stride + side - size);
  };
  const int64_t y = padding(image[1]);
  const int64_t x = padding(image[2]);
  return {image,
          filters,
          {side, side, stride, stride, 1, 1, y / 2, y - y / 2, x / 2, x - x / 2,
           groups}};
}

Term Convolve(Term x, Term filter, const Window& window) {
  return x.builder().Emit(TFN_OP_CONV, {x, filter}, window.params,
                          {x.dtype(), window.result()});
}

Term Relu(Term x) { return prim::Max(x, prim::Like(x, 0)); }

Term Softmax(Term x) {
  const Term e = prim::Exp(x - prim::Reduce(TFN_OP_MAX, x, {x.rank() - 1}));
  return e / prim::Reduce(TFN_OP_ADD, e, {x.rank() - 1});
}

Term LayerNorm(Term x) {
  const auto mean = [](Term v) {
    return prim::Reduce(TFN_OP_ADD, v, {v.rank() - 1}) /
           static_cast<double>(v.dim(-1));
  };
  const Term centred = x - mean(x);
  return centred * prim::Unary(TFN_OP_RSQRT, mean(centred * centred) + 1e-5);
}

}  // namespace tfn::conformance

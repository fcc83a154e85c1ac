// A whole backend on the C++ SDK. It multiplies float32 matrices in host
// memory, and tracefn runs all other work elsewhere. To use a library of your
// own, start by replacing Multiply.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/plugin/sdk.h"

namespace {

namespace sdk = tracefn::sdk;

// Reads a row-major matrix, or its transpose.
struct Matrix {
  float operator()(int64_t row, int64_t column) const {
    return data[is_transposed ? column * width + row : row * width + column];
  }

  const float* data;
  int64_t width;
  bool is_transposed;
};

void Multiply(const sdk::Call& call, Matrix a, Matrix b, int64_t rows,
              int64_t inner, int64_t columns, float* out) {
  for (int64_t i = 0; i < rows; ++i) {
    if (call.MustStop()) throw sdk::Error(TFN_CANCELLED, "cancelled");
    for (int64_t j = 0; j < columns; ++j) {
      float sum = 0;
      for (int64_t k = 0; k < inner; ++k) sum += a(i, k) * b(k, j);
      *out++ = sum;
    }
  }
}

float* Floats(const tfn_argument& argument) {
  return reinterpret_cast<float*>(sdk::HostAddress(argument.buffer));
}

class Products : public sdk::Executable {
 public:
  explicit Products(sdk::Program program) : program_(std::move(program)) {}

  uint64_t Run(const sdk::Call& call) const override {
    // Several threads may run this at once, so all state is local.
    const std::vector<sdk::Value>& values = program_.values;
    std::vector<const float*> data(values.size());
    std::vector<std::vector<float>> results(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      data[i] = static_cast<const float*>(values[i].constant);
    for (size_t i = 0; i < program_.inputs.size(); ++i)
      data[program_.inputs[i]] = Floats(call.input(i));

    for (const sdk::Node& node : program_.nodes) {
      const auto operand = [&](int i) {
        return Matrix{data[node.inputs[i]], program_.input(node, i).dims[1],
                      node.params[i] != 0};
      };
      const int64_t inner = program_.input(node, 1).dims[node.params[1]];
      const sdk::Value& type = program_.output(node);
      std::vector<float>& result = results[node.outputs[0]];
      result.resize(type.elements());
      Multiply(call, operand(0), operand(1), type.dims[0], inner, type.dims[1],
               result.data());
      data[node.outputs[0]] = result.data();
    }

    // Written last, so an output may share its buffer with an input.
    for (size_t i = 0; i < program_.outputs.size(); ++i)
      std::ranges::copy(results[program_.outputs[i]], Floats(call.output(i)));
    return 0;
  }

  std::string Describe() const override {
    return "plain products: " + std::to_string(program_.nodes.size()) + "\n";
  }

 private:
  sdk::Program program_;
};

class MatmulDevice : public sdk::Device {
 public:
  MatmulDevice()
      : Device({"MATMUL", "Multiplies float32 matrices",
                TFN_DEVICE_HOST_MEMORY | TFN_DEVICE_PAUSES}) {}

  const char* Refusal(const sdk::Program& program,
                      const sdk::Node& node) const override {
    if (node.op != TFN_OP_MATMUL) return "only matmul is implemented";
    const sdk::Value& result = program.output(node);
    if (result.dtype != TFN_FLOAT32) return "only float32 is implemented";
    return result.dims.size() == 2 ? nullptr : "batches are not implemented";
  }

  std::unique_ptr<sdk::Executable> Compile(sdk::Program program,
                                           std::span<int32_t>) override {
    return std::make_unique<Products>(std::move(program));
  }
};

}  // namespace

const tfn_plugin* tfn_plugin_init(const tfn_host* host) {
  return sdk::MakePlugin(host, "matmul", [] {
    sdk::Devices devices;
    devices.push_back(std::make_unique<MatmulDevice>());
    return devices;
  });
}

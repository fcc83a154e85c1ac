// Traces a function with a loop, runs it, exports it and loads it back.

#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <string>
#include <tuple>

#include "tracefn/tracefn.h"

namespace tf = tracefn;
using tf::Tensor;

int main() {
  // Finds the largest eigenvalue of a matrix by power iteration. How many steps
  // that takes depends on the data, so the loop is part of the graph.
  auto eigenvalue = tf::function(
      [](Tensor matrix) {
        auto [steps, vector, value, change] = tf::while_loop(
            [](Tensor, Tensor, Tensor, Tensor change) { return change > 1e-5; },
            [&](Tensor steps, Tensor vector, Tensor value, Tensor) {
              Tensor image = tf::matmul(matrix, vector);
              Tensor length = tf::sqrt(tf::reduce_sum(image * image));
              return std::tuple(steps + 1, image / length, length,
                                tf::abs(length - value));
            },
            std::tuple(0, matrix[{tf::all, tf::Slice(0, 1)}], 0.f, 1.f));
        return std::tuple(value, steps);
      },
      {.name = "eigenvalue",
       .input_signature = {{tf::TensorSpec({tf::unknown, tf::unknown},
                                           tf::float32, "matrix")}}});

  const tf::DeviceScope cpu("/CPU:0");  // The XNNPACK plugin.
  const Tensor matrix = tf::constant({{2.f, 1.f}, {1.f, 2.f}});
  const auto [value, steps] = eigenvalue(matrix);
  std::cout << "The largest eigenvalue is " << value << ", after " << steps
            << " steps.\n\n"
            << eigenvalue.get_concrete_function().explain() << "\n";

  // TensorFlow can run this file too.
  const std::string path = std::filesystem::temp_directory_path() /
                           ("eigenvalue-" + std::to_string(getpid()) + ".pb");
  tf::export_graph_def(eigenvalue.get_concrete_function(), path);
  const tf::LoadedFunction loaded = tf::load_graph_def(path);
  std::filesystem::remove(path);
  std::cout << "Loaded from a GraphDef, it gives " << loaded(matrix)[0]
            << ".\n";

  // A host function runs C++ in the middle of a graph. No file can hold it.
  auto report = tf::host_function("report", [](Tensor x) {
    std::cout << "A host function sees " << x.item<float>() << ".\n";
  });
  auto noisy = tf::function(
      [&](Tensor matrix) { report(std::get<0>(eigenvalue(matrix))); },
      {.name = "noisy"});
  noisy(matrix);
  try {
    tf::export_graph_def(noisy.get_concrete_function(matrix), path);
  } catch (const tf::Error& error) {
    std::cout << "As expected: " << error.what() << "\n";
  }
}

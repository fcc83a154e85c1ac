// A user's program, which other projects build against an installed tracefn.

#include <iostream>
#include <tuple>

#include "tracefn/tracefn.h"

namespace tf = tracefn;
using tf::Tensor;

int main() {
  auto cube = tf::function([](Tensor x) {
    return std::get<1>(tf::while_loop(
        [](Tensor i, Tensor) { return i < 2; },
        [&](Tensor i, Tensor y) { return std::tuple(i + 1, y * x); },
        std::tuple(0, x)));
  });
  const Tensor x = tf::constant({2.f, 3.f});
  tf::GradientTape tape;
  tape.watch(x);
  const Tensor y = cube(x);
  std::cout << y << " " << tape.gradient(y, x) << "\n";

  tf::export_graph_def(cube.get_concrete_function(x), "cube.pb");
  std::cout << tf::load_graph_def("cube.pb")(x)[0] << "\n";
  try {
    tf::load_graph_def("absent.pb");
  } catch (const tf::Error& error) {
    std::cout << "not found: " << (error.code() == tf::ErrorCode::kNotFound)
              << "\n";
  }
}

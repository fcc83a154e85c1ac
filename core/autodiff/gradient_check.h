// Compares gradients with finite differences, in each way that they can be
// taken.

#ifndef CORE_AUTODIFF_GRADIENT_CHECK_H_
#define CORE_AUTODIFF_GRADIENT_CHECK_H_

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "core/trace/value.h"

namespace tfn {

// A function of float64 tensors.
struct GradientCase {
  std::string name;
  std::vector<Dims> shapes;
  std::function<Value(ValueSpan)> function;
  // The inputs' elements are distinct, and between these.
  double low = -2;
  double high = 2;
  int order = 2;  // Of the highest derivative to check.
  bool needs_rank = false;
  // The function rounds to float32 inside, so its differences take long steps.
  bool is_coarse = false;
};

// Eagerly; inside a trace with whole shapes, unknown sizes and unknown ranks;
// around a traced call; and through a loop that holds the function.
void CheckGradients(const GradientCase& c);

// The ops that the function and its gradient apply, at any depth.
void CollectOps(const GradientCase& c, std::set<std::string_view>& ops);

// Runs the graph of the function and its gradient one node at a time, and shows
// each to `visit`. Does nothing for a function that captures a variable.
void RunNodes(const GradientCase& c,
              const std::function<void(const Node&, ValueSpan inputs,
                                       const Values& outputs)>& visit);

}  // namespace tfn

#endif  // CORE_AUTODIFF_GRADIENT_CHECK_H_

// Printing, which happens on every call of a graph, in program order.

#ifndef TRACEFN_EFFECTS_H_
#define TRACEFN_EFFECTS_H_

#include <cstdint>
#include <string>

#include "tracefn/tensor.h"

namespace tracefn {

struct PrintOptions {
  // Or "stdout", or "file://" and a path to append to.
  std::string output_stream = "stderr";
  int64_t summarize = 3;  // Elements shown at each end of an axis; -1 for all.
  std::string sep = " ";
  std::string end = "\n";
};

void print(const Operands& values, const PrintOptions& options = {});

// print("step", step, "loss", loss).
template <std::convertible_to<Operand>... Args>
void print(const Args&... values) {
  print(Operands{Operand(values, internal::Here())...});
}

}  // namespace tracefn

#endif  // TRACEFN_EFFECTS_H_

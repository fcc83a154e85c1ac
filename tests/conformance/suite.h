// Compares a device with the reference kernels.

#ifndef TESTS_CONFORMANCE_SUITE_H_
#define TESTS_CONFORMANCE_SUITE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "core/runtime/device.h"
#include "tests/conformance/case.h"

namespace tfn::conformance {

// Cases of over ten million elements, which are not among the default ones.
void LargeCases(const Check& check);

struct Options {
  std::vector<Family> families = {
      ElementwiseCases, ReductionCases, MovementCases, ContractionCases,
      ControlCases,     FusionCases,    RandomCases,   BlockingCases};
  // If not empty, only the cases with this in their names run, and a failure
  // shows the program and its inputs.
  std::string filter;
  // Makes it a failure to refuse work on float32.
  bool require_float32 = false;
  // Makes it a failure for work on an array of any floats to fall back.
  bool strict = false;
  // Runs about one case in this many, chosen by its name and by `offset`. The
  // offsets below `sample` cover all cases between them.
  uint32_t sample = 1;
  uint32_t offset = 0;
  // Names each case before it runs, to find one that crashes.
  bool verbose = false;
};

struct Report {
  std::string claims;  // A line for each primitive, and the totals.
  std::vector<std::string> failures;
};

Report RunSuite(const Device& device, const Options& options);

}  // namespace tfn::conformance

#endif  // TESTS_CONFORMANCE_SUITE_H_

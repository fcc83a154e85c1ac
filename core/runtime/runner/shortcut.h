// The short way to run a graph that is all one segment.

#ifndef CORE_RUNTIME_RUNNER_SHORTCUT_H_
#define CORE_RUNTIME_RUNNER_SHORTCUT_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/runtime/runner/site.h"

namespace tfn {

// Takes a call's inputs straight to an executable, with no slots, key or lock,
// which would be most of the cost of a small call. It serves calls with the
// types and the device of the one that it was made for. Immutable.
class Shortcut {
 public:
  // `site` is the graph's first, and `slots` hold a call's inputs. Null if the
  // graph has host steps or state, or shapes that depend on data, or an output
  // that it does not compute.
  static std::unique_ptr<Shortcut> Make(Site& site, const Tensor* slots);

  bool Serves(absl::Span<const Argument> inputs) const;
  absl::Status Run(absl::Span<const Argument> inputs,
                   absl::Span<Tensor> outputs) const;

 private:
  struct Input {
    int32_t position;  // Among the graph's.
    DType dtype;
    Dims shape;
  };

  Site::SegmentPtr segment_;
  bool has_own_device_ = false;
  std::vector<Input> inputs_;
  std::vector<int32_t> arguments_;  // For each of the executable's inputs.
  std::vector<int32_t> results_;    // For each of the executable's outputs.
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_SHORTCUT_H_

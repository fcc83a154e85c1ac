// Rules that update variables from their gradients, as Keras defines them.

#ifndef TRACEFN_OPTIMIZERS_H_
#define TRACEFN_OPTIMIZERS_H_

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tracefn/indexed_slices.h"
#include "tracefn/tensor.h"
#include "tracefn/variable.h"

namespace tfn {
class Optimizer;
}  // namespace tfn

namespace tracefn {
namespace internal {
struct Saving;
}  // namespace internal

// At most one of these may be set.
struct Clipping {
  std::optional<double> norm = none;         // Of each gradient.
  std::optional<double> value = none;        // Of each element.
  std::optional<double> global_norm = none;  // Of all gradients together.
};

// Copies share their state. A traced function may use one from its first call.
class Optimizer {
 public:
  // Takes a gradient for each variable; those with a null one are left alone.
  void apply_gradients(std::span<const Tensor> gradients,
                       const std::vector<Variable>& variables,
                       internal::Here here = internal::Here::current()) const;
  // Likewise. SGD without momentum or weight decay costs only the slices' rows.
  void apply_gradients(std::span<const IndexedSlices> gradients,
                       const std::vector<Variable>& variables,
                       internal::Here here = internal::Here::current()) const;

  Variable learning_rate() const;  // Assign to it for a schedule.
  Variable iterations() const;
  std::vector<Variable> variables() const;  // Those two, then all other state.

 protected:
  explicit Optimizer(std::shared_ptr<tfn::Optimizer> core)
      : core_(std::move(core)) {}

 private:
  friend struct internal::Saving;

  std::shared_ptr<tfn::Optimizer> core_;
};

struct SGDOptions {
  double learning_rate = 0.01;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  Clipping clip = {};
};

class SGD : public Optimizer {
 public:
  explicit SGD(const SGDOptions& options = {});
};

struct AdamOptions {
  double learning_rate = 0.001;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  bool amsgrad = false;
  // By default 0 for Adam, and 0.004 for AdamW.
  std::optional<double> weight_decay = none;
  Clipping clip = {};
};

class Adam : public Optimizer {
 public:
  explicit Adam(const AdamOptions& options = {});
};

class AdamW : public Optimizer {
 public:
  explicit AdamW(const AdamOptions& options = {});
};

}  // namespace tracefn

#endif  // TRACEFN_OPTIMIZERS_H_

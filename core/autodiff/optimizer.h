// Rules that update variables from their gradients, as Keras defines them.

#ifndef CORE_AUTODIFF_OPTIMIZER_H_
#define CORE_AUTODIFF_OPTIMIZER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "core/threads/mutex.h"
#include "core/trace/value.h"

namespace tfn {

struct SgdRule {
  double momentum = 0;
  bool nesterov = false;
};

struct AdamRule {  // With a weight decay, AdamW.
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  bool amsgrad = false;
};

// Its state is in variables that it makes when it first sees each variable, at
// once even while tracing, so a traced step may use it from its first call.
class Optimizer {
 public:
  using Sgd = SgdRule;
  using Adam = AdamRule;
  struct Options {
    std::variant<Sgd, Adam> rule;
    double learning_rate = 0.001;
    // Apart from the gradient, times the learning rate.
    double weight_decay = 0;
    // At most one of these.
    std::optional<double> clipnorm;
    std::optional<double> clipvalue;
    std::optional<double> global_clipnorm;
  };

  // The handles of another optimizer with the same options, or of their copies.
  struct State {
    Value learning_rate;
    Value iterations;
    std::vector<Values> trained;  // Each is a variable, and then its slots.
  };

  static absl::StatusOr<std::unique_ptr<Optimizer>> New(const Options& options);
  static absl::StatusOr<std::unique_ptr<Optimizer>> Resume(
      const Options& options, const State& state);

  // `variables` are handles, and not symbolic. Those with a null gradient are
  // left out; it is an error if all are.
  absl::Status Apply(ValueSpan gradients, ValueSpan variables);

  // Handles: of a float32 scalar that may be assigned, and of an int64 scalar.
  const Tensor& learning_rate() const { return learning_rate_; }
  const Tensor& iterations() const { return iterations_; }
  // Those two, then the slots of seen().
  std::vector<Tensor> variables() const;

  // For checkpoints. It keeps as many slots for each variable that it has seen.
  const Options& options() const { return options_; }
  size_t num_slots() const;
  std::vector<Tensor> seen() const;  // In the order in which it met them.
  absl::StatusOr<Values> SlotsFor(const Tensor& handle);

 private:
  explicit Optimizer(const Options& options);

  // `step` is the learning rate with any correction that the rule makes.
  absl::Status Update(const Value& gradient, const Value& handle,
                      const Value& rate, const Value& step);

  const Options options_;
  Tensor learning_rate_;
  Tensor iterations_;
  mutable Mutex mutex_;
  std::map<uint64_t, Values> slots_;  // By the id of their variable.
  std::vector<Tensor> seen_;
};

}  // namespace tfn

#endif  // CORE_AUTODIFF_OPTIMIZER_H_

// Rules that update variables from their gradients, as Keras defines them.

#ifndef CORE_AUTODIFF_OPTIMIZER_H_
#define CORE_AUTODIFF_OPTIMIZER_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "core/autodiff/unclaimed_slots.h"
#include "core/ops/array/indexed_slices.h"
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

// Its state is in slot variables, which it creates when it first sees each
// variable. It does that eagerly even while tracing, so a traced step may use
// it from its first call.
class Optimizer {
 public:
  using Sgd = SgdRule;
  using Adam = AdamRule;
  struct Options {
    std::variant<Sgd, Adam> rule;
    double learning_rate = 0.001;
    // Decoupled from the gradient, and scaled by the learning rate.
    double weight_decay = 0;
    // At most one of these.
    std::optional<double> clipnorm;
    std::optional<double> clipvalue;
    std::optional<double> global_clipnorm;
  };

  // The handles of another optimizer with the same options, or of their copies.
  struct State {
    Value learning_rate;  // Of any scalar variable.
    Value iterations;
    std::vector<Values> trained;    // Each is a variable, and then its slots.
    std::vector<Values> unclaimed;  // Each is weights, and then slots' values.
    bool is_traced = false;
  };

  static absl::StatusOr<std::unique_ptr<Optimizer>> New(const Options& options);
  static absl::StatusOr<std::unique_ptr<Optimizer>> Resume(
      const Options& options, const State& state);

  // `variables` are handles, and not symbolic. Those with a null gradient are
  // left out; it is an error if all are.
  absl::Status Apply(ValueSpan gradients, ValueSpan variables);
  // The same for gradients that may be slices, with the same result. Gradient
  // descent without momentum or weight decay then costs only their rows. Every
  // other rule changes all rows in each step.
  absl::Status ApplySparse(absl::Span<const IndexedSlices> gradients,
                           ValueSpan variables);

  // Takes all the options but the learning rate, for the same kind of rule. It
  // is an error once a step is traced, as that would keep the old ones.
  absl::Status Configure(const Options& options);
  bool is_traced() const { return is_traced_; }

  // Handles: of a scalar that may be assigned, and of an int64 scalar.
  const Tensor& learning_rate() const { return learning_rate_; }
  const Tensor& iterations() const { return iterations_; }
  // Those two, then the slots of seen().
  std::vector<Tensor> variables() const;

  // For checkpoints. It keeps as many slots for each variable that it has seen.
  Options options() const;
  size_t num_slots() const;
  std::vector<Tensor> seen() const;  // In the order in which it met them.
  absl::StatusOr<Values> SlotsFor(const Tensor& handle);
  absl::Status SetSlots(const Tensor& handle, const SlotValues& values);
  // The slots of the variables that it meets from now on start from these.
  std::shared_ptr<UnclaimedSlots> unclaimed() const;
  void set_unclaimed(std::shared_ptr<UnclaimedSlots> unclaimed);

 private:
  explicit Optimizer(const Options& options);

  // These need the mutex. The first gives a variable as many slots as the rule
  // has, and the second does so for those that are new.
  absl::Status FitSlots(const Tensor& handle);
  absl::Status Meet(ValueSpan handles);

  Tensor learning_rate_;
  Tensor iterations_;
  std::atomic<bool> is_traced_ = false;
  mutable Mutex mutex_;
  Options options_;
  std::map<uint64_t, Values> slots_;  // By the id of their variable.
  std::vector<Tensor> seen_;
  std::shared_ptr<UnclaimedSlots> unclaimed_;
};

}  // namespace tfn

#endif  // CORE_AUTODIFF_OPTIMIZER_H_

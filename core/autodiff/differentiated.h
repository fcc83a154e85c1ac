// A graph as a forward graph that saves values, and backward graphs that use
// them.

#ifndef CORE_AUTODIFF_DIFFERENTIATED_H_
#define CORE_AUTODIFF_DIFFERENTIATED_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "core/autodiff/backprop.h"
#include "core/trace/trace.h"

namespace tfn {

// The saved values are enough for a backward pass from any of the outputs and
// of the saved values themselves, which is what a gradient of the gradient
// needs. Thread-safe.
class Differentiated {
 public:
  struct Request {
    Mask seeded;  // Which of the forward graph's outputs have a gradient.
    // The next two are for the inputs, and then the hidden variables: those
    // that host code may read without being passed them.
    Mask wanted;
    Mask continued;  // Which have a gradient so far, for the pass to add to.
    std::vector<TensorSpec> hidden;
    int output = -1;  // One whose own gradient is wanted too, if any is.
    Mask sparse;      // The inputs whose gradient may be slices. May be empty.
  };

  // The slices that a backward pass gives for an input.
  struct SlicesSpec {
    int input;
    TensorSpec values;
    TensorSpec indices;
  };

  // Gives a forward input or output, in the trace that applies a Backward.
  struct Kept {
    absl::FunctionRef<Value(int)> input;
    absl::FunctionRef<Value(int)> output;
  };

  class Backward {
   public:
    // For the inputs, the hidden variables and the request's output: which get
    // a dense gradient.
    const Mask& gives() const { return gives_; }
    const std::vector<SlicesSpec>& slices() const { return slices_; }
    // `seeds` and `totals` have an entry for each output, and for each input
    // and hidden variable, that is null where the request's mask is false.
    // Returns the new totals, as in `gives`. Those that were continued have
    // their RunningSpec. After them come the values and the indices of each of
    // `slices`.
    absl::StatusOr<Values> Apply(ValueSpan seeds, ValueSpan totals,
                                 ValueSpan hidden, const Kept& kept) const;

   private:
    friend class Differentiated;
    const Differentiated* owner_ = nullptr;
    Closure closure_;  // Its captures are values of the forward graph.
    Mask seeded_;
    Mask gives_;
    std::vector<SlicesSpec> slices_;
  };

  // With respect to the `tracked` inputs. It is kept with the graph.
  static absl::StatusOr<std::shared_ptr<Differentiated>> Of(
      const Graph& graph, const Mask& tracked);

  // Takes the graph's inputs; gives its outputs, and then the saved values.
  Closure forward() const { return {trace_.graph()}; }
  int num_outputs() const { return num_outputs_; }
  int num_saved() const {
    return static_cast<int>(outputs_.size()) - num_outputs_;
  }
  TensorSpec output_spec(int i) const { return outputs_[i].spec(); }
  // The outputs that depend on a tracked input, or on host code.
  Mask Varying() const;
  // The other outputs that were computed from this one.
  Mask MadeFrom(int output) const;
  // Whether some backward pass reads input `i`.
  bool reads_input(int i) const { return read_inputs_[i]; }

  absl::StatusOr<const Backward*> BackwardFor(Request request, bool keep_going);

  // A gradient of zeros for a tracked input.
  Value ZerosForInput(int i, const Kept& kept) const;

  explicit Differentiated(const std::string& name) : trace_(name) {}

 private:
  absl::Status Build(const Graph& graph, const Mask& tracked, bool calls_host);
  // While the forward graph is being built, this also saves what the pass
  // reads.
  absl::StatusOr<Backward> TraceBackward(const Request& request,
                                         bool keep_going);
  Value Ghost(const Value& value);
  void Save(const Value& value);

  Trace trace_;
  Record record_{Record::Watching::kNothing};
  Values inputs_;
  Values outputs_;
  int num_outputs_ = 0;
  Mask read_inputs_;
  absl::flat_hash_map<Value::Identity, int> input_places_;
  // Where each saved value is among the outputs.
  absl::flat_hash_map<Value::Identity, int> saved_places_;
  absl::flat_hash_map<Value::Identity, Value> ghosts_;
  // The outputs that a pass has reached.
  absl::flat_hash_set<Value::Identity> reached_;
  bool is_built_ = false;

  std::map<std::string, Backward> backwards_;
};

}  // namespace tfn

#endif  // CORE_AUTODIFF_DIFFERENTIATED_H_

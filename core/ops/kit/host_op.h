// What the ops that only the host runs have in common: those on strings, and
// those whose shapes depend on their data.

#ifndef CORE_OPS_KIT_HOST_OP_H_
#define CORE_OPS_KIT_HOST_OP_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/infer.h"
#include "core/runtime/runner/host_context.h"
#include "core/threads/cancel.h"
#include "core/threads/long_work.h"

namespace tfn {

class HostOp;

// Makes an OpDef::run_on_host. Before `run`, it brings the inputs to the host
// and applies the op's shape rule to their real shapes and values. So what the
// rule checks, `run` may rely on.
std::function<absl::Status(HostContext&)> HostKernel(
    std::function<absl::Status(HostOp&)> run);

// One run of such an op.
class HostOp {
 public:
  const Node& node() const { return context_.node(); }
  template <typename T>
  const T& attr(std::string_view name) const {
    return context_.attr<T>(name);
  }

  int num_inputs() const { return context_.num_inputs(); }
  const Tensor& input(int i) const { return inputs_[i]; }
  template <typename T>
  absl::Span<const T> elements(int i) const {
    return inputs_[i].elements<T>();
  }
  absl::Span<const std::string> strings(int i) const {
    return elements<std::string>(i);
  }
  // Of an input that the shape rule holds to one element.
  template <typename T>
  const T& scalar(int i) const {
    return elements<T>(i)[0];
  }
  // These two take an input of any integer dtype.
  int64_t Int(int i) const;  // Likewise of one element.
  Dims Ints(int i) const;

  // What the shape rule gave for an output.
  const ValueInfo& inferred(int output = 0) const { return inferred_[output]; }

  absl::Span<Tensor> outputs() const { return context_.outputs(); }
  absl::Status Output(int output, absl::StatusOr<Tensor> tensor) const;
  // Makes an output, and returns its elements to be filled in.
  template <typename T>
  absl::StatusOr<absl::Span<T>> Allocate(int output, DimsView shape) const {
    TFN_RETURN_IF_ERROR(Output(output, Tensor::Allocate(kDTypeOf<T>, shape)));
    return outputs()[output].template mutable_elements<T>();
  }
  // Moves `values` into an output of this shape, which must hold as many.
  template <typename T>
  absl::Status Output(int output, DimsView shape, std::vector<T> values) const {
    TFN_ASSIGN_OR_RETURN(const absl::Span<T> to, Allocate<T>(output, shape));
    assert(to.size() == values.size());
    std::move(values.begin(), values.end(), to.begin());
    return absl::OkStatus();
  }
  template <typename T>
  absl::Status OutputVector(int output, std::vector<T> values) const {
    const int64_t size = std::ssize(values);
    return Output(output, {size}, std::move(values));
  }
  // A vector of whichever integer dtype the output has, if they fit in it.
  absl::Status OutputInts(int output, DimsView values) const;

  // Counts work, in elements or bytes. Call it in each loop whose length the
  // data decides. Once the work is long, it lets the frontend's other threads
  // run, and fails if the call is cancelled. No Mutex may be held.
  absl::Status Step(int64_t work = 1) {
    until_check_ -= work;
    return until_check_ > 0 ? absl::OkStatus() : Check();
  }
  // Fails unless `count * bytes_each` more bytes fit under the memory limit,
  // with all that this run has reserved before. Call it before making what can
  // be much larger than the inputs: a std::vector, or the text of strings.
  // Tensors count themselves. It is also a Step.
  absl::Status Reserve(int64_t count, int64_t bytes_each = 1);

  // Gives output 0 the shape of input 0, and calls `f(const In&, Out&)` for
  // each pair of elements. `f` returns a status or nothing.
  template <typename In, typename Out, typename F>
  absl::Status Map(F f) {
    TFN_ASSIGN_OR_RETURN(const absl::Span<Out> to,
                         Allocate<Out>(0, input(0).shape()));
    for (Out* next = to.data(); const In& from : elements<In>(0)) {
      int64_t work = 8;
      if constexpr (std::is_same_v<In, std::string>) work += std::ssize(from);
      TFN_RETURN_IF_ERROR(Step(work));
      if constexpr (std::is_void_v<decltype(f(from, *next))>) {
        f(from, *next++);
      } else {
        TFN_RETURN_IF_ERROR(f(from, *next++));
      }
    }
    return absl::OkStatus();
  }

 private:
  friend std::function<absl::Status(HostContext&)> HostKernel(
      std::function<absl::Status(HostOp&)> run);

  static constexpr int64_t kWorkBetweenChecks = 1 << 16;

  explicit HostOp(HostContext& context) : context_(context) {}
  absl::Status Prepare();
  absl::Status Check();

  HostContext& context_;
  absl::InlinedVector<Tensor, 6> inputs_;
  std::vector<ValueInfo> inferred_;
  int64_t until_check_ = kWorkBetweenChecks;
  size_t reserved_ = 0;
  Interrupts::Watch watch_;
  LongWork long_work_;
};

// Shape rules.

// The output has the shape of input 0, and the other inputs are scalars. Such
// an op is batched by BatchLeadingAxes().
absl::Status InferEachElement(InferContext& c);

// The inputs have these ranks, and the outputs these shapes. kUnknown allows
// any rank, as does the end of the list.
std::function<absl::Status(InferContext&)> InferRanks(
    Dims input_ranks, std::vector<PartialShape> output_shapes);

}  // namespace tfn

#endif  // CORE_OPS_KIT_HOST_OP_H_

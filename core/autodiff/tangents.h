// The tangents that forward mode has found so far.

#ifndef CORE_AUTODIFF_TANGENTS_H_
#define CORE_AUTODIFF_TANGENTS_H_

#include <cstddef>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "core/trace/value.h"

namespace tfn {

class RecorderStack;

// Values, and for each a tangent or null. The tangent of a variable's handle is
// a tensor, and that of a list is a list.
//
// A tangent that could not be computed is an error, and so are all that follow
// from it. Nothing fails until one of them is asked for.
struct Duals {
  Values primals;
  Values tangents;
};

Value ZeroTangent(const Value& primal);

// Between Start and Stop, the outputs of this thread's ops get tangents from
// those of their inputs.
class Tangents {
 public:
  Tangents() = default;
  Tangents(const Tangents&) = delete;
  Tangents& operator=(const Tangents&) = delete;
  ~Tangents() { Stop(); }

  void Start();
  void Stop();
  bool recording() const { return stack_ != nullptr; }

  // Skips null tangents, and primals that have one or can have none.
  void Add(ValueSpan primals, ValueSpan tangents);
  Value Find(const Value& primal) const;  // Null if it has none.
  Values FindAll(ValueSpan primals) const;
  bool HasAny(ValueSpan primals) const;

  // What host code may read without being passed it: the variables and the
  // eager tensors.
  Duals InReachOfHost() const;

 private:
  struct Dual {
    // It keeps the identity from being reused. Nested accumulators share it, so
    // that each can tell when the user has let go of the tensor.
    std::shared_ptr<const Value> primal;
    Value tangent;
    size_t order = 0;
  };

  std::shared_ptr<const Value> Hold(const Value& primal) const;
  void DropUnreachable();

  std::shared_ptr<RecorderStack> stack_;
  absl::flat_hash_map<Value::Identity, Dual> duals_;
  size_t added_ = 0;
  size_t bytes_ = 0;
  size_t bytes_after_drop_ = 0;
};

}  // namespace tfn

#endif  // CORE_AUTODIFF_TANGENTS_H_

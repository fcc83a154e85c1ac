// A variable: a tensor that can be assigned.

#ifndef CORE_TENSOR_VARIABLE_H_
#define CORE_TENSOR_VARIABLE_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "core/tensor/tensor.h"
#include "core/threads/mutex.h"

namespace tfn {

// A variable is held by a resource tensor, its handle. A read gives a snapshot,
// because a write reuses the old value's buffer only if nothing else holds it.
class Variable : public Tensor::Object {
 public:
  static constexpr Tag kTag = {"a variable", DType::kResource};

  struct Options {
    std::string name = "Variable";
    bool trainable = true;
  };

  // Returns the handle of a variable that has no value yet, and that takes any
  // value whose shape `shape` covers.
  static Tensor New(DType dtype, PartialShape shape, Options options);

  uint64_t id() const { return id_; }  // Never reused; rises with creation.
  DType dtype() const { return dtype_; }
  const PartialShape& shape() const { return shape_; }
  const std::string& name() const { return options_.name; }
  bool trainable() const { return options_.trainable; }

  absl::StatusOr<Tensor> Read() const;
  absl::Status Write(Tensor value);
  absl::Status CheckAssignable(DType dtype, const PartialShape& shape) const;
  absl::Status NoValueError() const;

  // For the executor, which locks several variables in order of id. The value
  // is null until the first write.
  Mutex& mutex() const { return mutex_; }
  Tensor& locked_value() { return value_; }

 private:
  Variable(DType dtype, PartialShape shape, Options options);

  const uint64_t id_;
  const DType dtype_;
  const PartialShape shape_;
  const Options options_;
  mutable Mutex mutex_;
  Tensor value_;
};

}  // namespace tfn

#endif  // CORE_TENSOR_VARIABLE_H_

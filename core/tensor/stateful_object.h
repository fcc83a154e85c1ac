// An object that is no variable but changes, such as a table or an iterator.

#ifndef CORE_TENSOR_STATEFUL_OBJECT_H_
#define CORE_TENSOR_STATEFUL_OBJECT_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/tensor/tensor.h"

namespace tfn {

// Checkpoints and SavedModels keep its state, and the check mode undoes changes
// to it. Subclasses are thread-safe.
class StatefulObject : public Tensor::Object {
 public:
  // Host tensors of data, by the ends of their keys in a checkpoint. A key is
  // "PATH/.ATTRIBUTES/", then state_name(), then such an end.
  using State = std::map<std::string, Tensor>;

  // Null unless `handle` refers to one that has a state to keep.
  static StatefulObject* Behind(const Tensor& handle) {
    auto* const object =
        handle ? dynamic_cast<StatefulObject*>(handle.any_object()) : nullptr;
    return object != nullptr && !object->state_name().empty() ? object
                                                              : nullptr;
  }

  // Ids rise in the order in which objects are made.
  static uint64_t NewId() {
    static constinit std::atomic<uint64_t> next = 0;
    return ++next;
  }
  uint64_t id() const { return id_; }

  // TensorFlow's name for it, such as "table". Empty if there is none to keep.
  virtual std::string_view state_name() const = 0;
  virtual absl::StatusOr<State> SaveState() = 0;
  // `state` may come from a damaged file. After an error, nothing has changed.
  virtual absl::Status RestoreState(const State& state) = 0;
  // Whether the same ops, applied to the same state, give the same tensors.
  virtual bool has_repeatable_state() const { return false; }
  // The shape in its handle's spec, for the shape rules of its ops.
  virtual PartialShape element_shape() const { return {}; }

 protected:
  explicit StatefulObject(const Tag& tag) : Object(tag) {}

 private:
  const uint64_t id_ = NewId();
};

}  // namespace tfn

#endif  // CORE_TENSOR_STATEFUL_OBJECT_H_

// A dense array in host or device memory.

#ifndef CORE_TENSOR_TENSOR_H_
#define CORE_TENSOR_TENSOR_H_

#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace tfn {

// A place in a Memory; for the host, `handle` is an address.
struct Address {
  void* handle = nullptr;
  size_t offset = 0;
};

// A device's own memory. It lives as long as the process. Wherever a Memory is
// asked for, null means the host's.
class Memory {
 public:
  virtual ~Memory() = default;
  virtual std::string_view device_name() const = 0;
  virtual absl::StatusOr<void*> Allocate(size_t bytes) = 0;
  virtual void Free(void* handle) = 0;
  virtual absl::Status Upload(const void* from, Address to, size_t bytes) = 0;
  virtual absl::Status Download(Address from, void* to, size_t bytes) = 0;
  virtual absl::Status Copy(Address from, Address to, size_t bytes) = 0;
};

// Names a tensor's bytes to devices that keep a packed copy of them.
struct WeightKey {
  uint64_t id = 0;
  uint64_t version = 0;
};

// Sets the function that is told when the bytes with a weight id are freed.
void SetWeightListener(void (*forget)(uint64_t id));

// A counted reference to an immutable array, the size of a pointer. Only the
// one who has just allocated a tensor, or for whom Reclaim succeeded, may write
// to it. Host memory has the alignment and padding that the plugin ABI
// promises.
class Tensor {
 public:
  // What a resource or variant tensor holds.
  class Object {
   public:
    virtual ~Object() = default;
  };

  Tensor() = default;  // Null.
  Tensor(const Tensor& other) : rep_(other.rep_) {
    if (rep_ != nullptr)
      rep_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Tensor(Tensor&& other) noexcept : rep_(std::exchange(other.rep_, nullptr)) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(rep_, other.rep_);
    return *this;
  }
  ~Tensor() {
    if (rep_ != nullptr) Release(rep_);
  }

  // Plain elements are not initialised; strings are empty, and on the host.
  static absl::StatusOr<Tensor> Allocate(DType dtype, DimsView shape,
                                         Memory* memory = nullptr);
  static absl::StatusOr<Tensor> Zeros(DType dtype, DimsView shape);
  // A copy of the elements at `data`: std::string objects for strings.
  static absl::StatusOr<Tensor> Copy(DType dtype, DimsView shape,
                                     const void* data);
  static Tensor Holding(DType dtype, std::unique_ptr<Object> object);

  // For small tensors whose shape is known to be right.
  template <typename T>
  static Tensor Of(DimsView shape, absl::Span<const T> elements) {
    assert(NumElements(shape) == static_cast<int64_t>(elements.size()));
    return Copy(kDTypeOf<T>, shape, elements.data()).value();
  }
  template <typename T>
  static Tensor Vector(absl::Span<const T> elements) {
    return Of<T>({static_cast<int64_t>(elements.size())}, elements);
  }
  template <typename T>
  static Tensor Scalar(const T& value) {
    return Of<T>({}, absl::Span<const T>(&value, 1));
  }

  explicit operator bool() const { return rep_ != nullptr; }
  // Equal for copies of one Tensor, and for no other while one of them lives.
  const void* identity() const { return rep_; }

  DType dtype() const { return rep_->dtype; }
  const Dims& shape() const { return rep_->shape; }
  int64_t rank() const { return static_cast<int64_t>(rep_->shape.size()); }
  int64_t num_elements() const { return rep_->num_elements; }
  size_t bytes() const { return rep_->num_elements * SizeOf(rep_->dtype); }
  Memory* memory() const { return rep_->memory; }
  Address address() const { return {rep_->handle, 0}; }

  // The elements of a host tensor.
  const void* raw() const {
    assert(rep_->memory == nullptr);
    return rep_->handle;
  }
  void* mutable_raw() { return const_cast<void*>(raw()); }
  template <typename T>
  absl::Span<const T> elements() const {
    assert(kDTypeOf<T> == dtype());
    return absl::Span<const T>(static_cast<const T*>(raw()), num_elements());
  }
  template <typename T>
  absl::Span<T> mutable_elements() {
    return absl::Span<T>(const_cast<T*>(elements<T>().data()), num_elements());
  }

  template <typename T>
  T& object() const {
    return static_cast<T&>(*owner().object);
  }

  // A tensor of its own identity over the same bytes, or the first of them.
  Tensor View(DType dtype, DimsView shape) const;
  // The same for a host tensor, from a multiple of 64 bytes into it.
  Tensor HostView(size_t offset, DType dtype, DimsView shape) const;
  // Becomes a view of itself if it has copies, so that it has an identity of
  // its own. A variable's handle keeps the one that it has.
  void MakeDistinct() {
    if (rep_->references.load(std::memory_order_relaxed) != 1 &&
        dtype() != DType::kResource) {
      *this = View(dtype(), shape());
    }
  }
  // This tensor if it is in `memory` or is not plain, else a copy there.
  absl::StatusOr<Tensor> In(Memory* memory) const;

  // Whether this is the only reference to its bytes. If so they may now be
  // overwritten, and have a new version.
  bool Reclaim();
  WeightKey weight_key() const;

 private:
  struct Rep {
    std::atomic<int32_t> references = 1;
    DType dtype = DType::kInvalid;
    Dims shape;
    int64_t num_elements = 0;
    void* handle = nullptr;
    Memory* memory = nullptr;
    Rep* base = nullptr;  // What a view refers to; never itself a view.
    std::unique_ptr<Object> object;
    size_t block_bytes = 0;  // Of the block that starts with this Rep.
    std::atomic<uint64_t> weight_id = 0;
    uint64_t weight_version = 0;
  };

  static Tensor New(DType dtype, DimsView shape, size_t extra_bytes);
  static void Release(Rep* rep);
  Rep& owner() const { return rep_->base != nullptr ? *rep_->base : *rep_; }

  Rep* rep_ = nullptr;
};

// Copies plain bytes between any two memories.
absl::Status CopyBytes(Memory* from_memory, Address from, Memory* to_memory,
                       Address to, size_t bytes);

}  // namespace tfn

#endif  // CORE_TENSOR_TENSOR_H_

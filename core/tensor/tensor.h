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

// Identifies a tensor's bytes, for devices that cache a packed copy of them.
struct WeightKey {
  uint64_t id = 0;
  uint64_t version = 0;
};

// Sets the function to call when bytes that have a WeightKey are freed.
void SetWeightListener(void (*forget)(uint64_t id));

// A reference-counted pointer to an immutable array. A tensor may be written
// only just after it is allocated, or after Reclaim has succeeded. Host memory
// has the alignment and padding that the plugin ABI promises.
class Tensor {
 public:
  // What a handle (a resource or variant tensor) refers to. Each subclass has a
  // `static constexpr Tag kTag`, whose address tells it from the others.
  class Object {
   public:
    struct Tag {
      std::string_view name;  // For messages: "a variable".
      DType dtype;            // Of the handle.
    };

    virtual ~Object() = default;
    const Tag& tag() const { return *tag_; }

   protected:
    explicit Object(const Tag& tag) : tag_(&tag) {}

   private:
    const Tag* tag_;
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
  static Tensor Holding(std::unique_ptr<Object> object);  // A new handle.
  // On the plain elements at `data`, which are never written, and must have the
  // alignment and padding of host memory. Its last user drops `data`.
  static Tensor Borrowing(DType dtype, DimsView shape,
                          std::shared_ptr<const void> data);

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

  Object* any_object() const { return owner().object.get(); }  // Or null.
  // The object behind a handle, or null if this is no handle of a T.
  template <typename T>
  T* object_if() const {
    Object* const found = any_object();
    return found != nullptr && &found->tag() == &T::kTag
               ? static_cast<T*>(found)
               : nullptr;
  }
  // Likewise, with a TypeError that names both kinds in place of null. For a
  // handle that a user or a file chose.
  template <typename T>
  absl::StatusOr<T*> checked_object() const {
    if (T* const found = object_if<T>()) return found;
    return WrongObjectError(T::kTag);
  }
  // For a handle that is known to refer to a T. Any other is a bug, and aborts.
  template <typename T>
  T& object() const {
    T* const found = object_if<T>();
    if (found == nullptr) AbortOnWrongObject(T::kTag);
    return *found;
  }

  // A tensor with a new identity that shares these bytes, or a prefix of them.
  Tensor View(DType dtype, DimsView shape) const;
  // Likewise for a host tensor, from an `offset` that is a multiple of 64.
  Tensor HostView(size_t offset, DType dtype, DimsView shape) const;
  // Becomes a view of itself if it has copies, so that it has an identity of
  // its own. A variable's handle keeps the one that it has.
  void MakeDistinct() {
    if (rep_->references.load(std::memory_order_relaxed) != 1 &&
        dtype() != DType::kResource) {
      *this = View(dtype(), shape());
    }
  }
  // Copies a plain tensor to `memory`, unless it is there. Returns others as
  // is.
  absl::StatusOr<Tensor> In(Memory* memory) const;

  // Whether a copy of it lives, or a view of the bytes that it owns.
  bool has_copies() const {
    return rep_->references.load(std::memory_order_acquire) != 1;
  }
  // Whether this is the only reference to its bytes.
  bool is_unshared() const {
    return rep_->references.load(std::memory_order_acquire) == 1 &&
           owner().references.load(std::memory_order_acquire) == 1 &&
           !owner().is_borrowed;
  }
  // Returns is_unshared(). If it holds, the bytes get a new version and the
  // caller may overwrite them.
  bool Reclaim();
  WeightKey weight_key() const;

 private:
  struct Rep {
    std::atomic<int32_t> references = 1;
    DType dtype = DType::kInvalid;
    bool is_borrowed = false;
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
  [[gnu::cold]] absl::Status WrongObjectError(const Object::Tag& wanted) const;
  [[noreturn]] void AbortOnWrongObject(const Object::Tag& wanted) const;
  Rep& owner() const { return rep_->base != nullptr ? *rep_->base : *rep_; }

  Rep* rep_ = nullptr;
};

// Copies plain bytes between any two memories.
absl::Status CopyBytes(Memory* from_memory, Address from, Memory* to_memory,
                       Address to, size_t bytes);

}  // namespace tfn

#endif  // CORE_TENSOR_TENSOR_H_

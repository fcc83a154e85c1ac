#include "core/tensor/tensor.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>
#include <vector>

#include "core/tensor/host_memory.h"
#include "core/tensor/memory_limit.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

constexpr size_t kHeaderBytes = 2 * kHostAlignment;
constexpr size_t kPaddingBytes = 64;

std::atomic<uint64_t> next_weight_id = 1;
std::atomic<void (*)(uint64_t)> weight_listener = nullptr;

char* HostPointer(Address address) {
  return static_cast<char*>(address.handle) + address.offset;
}

// A borrowed tensor keeps this where another has its elements.
using Loan = std::shared_ptr<const void>;

Loan* LoanAfter(void* header) {
  return reinterpret_cast<Loan*>(static_cast<char*>(header) + kHeaderBytes);
}

// A header is only a few bytes, so failing to allocate one throws as `new`
// does.
Tensor Checked(Tensor tensor) {
  if (!tensor) throw std::bad_alloc();
  return tensor;
}

}  // namespace

void SetWeightListener(void (*forget)(uint64_t)) { weight_listener = forget; }

Tensor Tensor::New(DType dtype, DimsView shape, size_t extra_bytes) {
  static_assert(sizeof(Rep) <= kHeaderBytes);
  Tensor tensor;
  void* const block = AllocateHostBlock(kHeaderBytes + extra_bytes);
  if (block == nullptr) return tensor;
  tensor.rep_ = new (block) Rep{
      .dtype = dtype,
      .shape = Dims(shape.begin(), shape.end()),
      .num_elements = NumElements(shape),
      .block_bytes = kHeaderBytes + extra_bytes,
  };
  return tensor;
}

void Tensor::Release(Rep* rep) {
  if (rep->references.load(std::memory_order_acquire) != 1 &&
      rep->references.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  if (const uint64_t id = rep->weight_id.load(std::memory_order_relaxed)) {
    if (const auto forget = weight_listener.load()) forget(id);
  }
  if (rep->base != nullptr) {
    Release(rep->base);
  } else if (rep->memory != nullptr) {
    rep->memory->Free(rep->handle);
  } else if (rep->is_borrowed) {
    std::destroy_at(LoanAfter(rep));
  } else if (rep->dtype == DType::kString) {
    std::destroy_n(static_cast<std::string*>(rep->handle), rep->num_elements);
  }
  const size_t bytes = rep->block_bytes;
  rep->~Rep();
  FreeHostBlock(rep, bytes);
}

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, DimsView shape,
                                        Memory* memory) {
  TFN_RETURN_IF_ERROR(CheckShape(shape));
  if (!IsIn(dtype, kData)) {
    return InvalidArgument("cannot make an array of dtype ", dtype);
  }
  const size_t bytes = NumElements(shape) * SizeOf(dtype);
  if (memory != nullptr && IsPlain(dtype)) {
    Tensor tensor = Checked(New(dtype, shape, 0));
    TFN_ASSIGN_OR_RETURN(tensor.rep_->handle, memory->Allocate(bytes));
    tensor.rep_->memory = memory;
    return tensor;
  }
  Tensor tensor = New(dtype, shape, bytes + kPaddingBytes);
  if (!tensor) {
    return OutOfMemory(absl::StrCat("a ", dtype, " tensor of shape ",
                                    ShapeText(shape), " (", bytes, " bytes)"));
  }
  Rep& rep = *tensor.rep_;
  rep.handle = reinterpret_cast<char*>(&rep) + kHeaderBytes;
  if (dtype == DType::kString) {
    std::uninitialized_default_construct_n(
        static_cast<std::string*>(rep.handle), rep.num_elements);
  }
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Zeros(DType dtype, DimsView shape) {
  TFN_ASSIGN_OR_RETURN(Tensor tensor, Allocate(dtype, shape));
  if (IsPlain(dtype)) std::memset(tensor.mutable_raw(), 0, tensor.bytes());
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Copy(DType dtype, DimsView shape,
                                    const void* data) {
  TFN_ASSIGN_OR_RETURN(Tensor tensor, Allocate(dtype, shape));
  if (dtype == DType::kString) {
    std::copy_n(static_cast<const std::string*>(data), tensor.num_elements(),
                tensor.mutable_elements<std::string>().data());
  } else if (tensor.bytes() > 0) {
    std::memcpy(tensor.mutable_raw(), data, tensor.bytes());
  }
  return tensor;
}

Tensor Tensor::Holding(std::unique_ptr<Object> object) {
  Tensor tensor = Checked(New(object->tag().dtype, {}, 0));
  tensor.rep_->object = std::move(object);
  return tensor;
}

Tensor Tensor::Borrowing(DType dtype, DimsView shape,
                         std::shared_ptr<const void> data) {
  assert(IsPlain(dtype));
  Tensor tensor = Checked(New(dtype, shape, sizeof(Loan)));
  tensor.rep_->handle = const_cast<void*>(data.get());
  tensor.rep_->is_borrowed = true;
  std::construct_at(LoanAfter(tensor.rep_), std::move(data));
  return tensor;
}

absl::Status Tensor::WrongObjectError(const Object::Tag& wanted) const {
  const Object* const found = owner().object.get();
  return TypeError("expected ", wanted.name, ", but got ",
                   found != nullptr ? std::string(found->tag().name)
                                    : absl::StrCat("a tensor of ", dtype()));
}

void Tensor::AbortOnWrongObject(const Object::Tag& wanted) const {
  std::fprintf(stderr, "tracefn: internal error: %s\n",
               WrongObjectError(wanted).ToString().c_str());
  std::abort();
}

Tensor Tensor::View(DType dtype, DimsView shape) const {
  Tensor view = Checked(New(dtype, shape, 0));
  assert(view.bytes() <= bytes());
  view.rep_->handle = rep_->handle;
  view.rep_->memory = rep_->memory;
  view.rep_->base = &owner();
  owner().references.fetch_add(1, std::memory_order_relaxed);
  return view;
}

Tensor Tensor::HostView(size_t offset, DType dtype, DimsView shape) const {
  Tensor view = View(dtype, shape);
  assert(memory() == nullptr && offset % kHostAlignment == 0 &&
         offset + view.bytes() <= bytes());
  view.rep_->handle = HostPointer({rep_->handle, offset});
  return view;
}

absl::StatusOr<Tensor> Tensor::In(Memory* memory) const {
  if (memory == rep_->memory || !IsPlain(dtype())) return *this;
  TFN_ASSIGN_OR_RETURN(Tensor copy, Allocate(dtype(), shape(), memory));
  TFN_RETURN_IF_ERROR(
      CopyBytes(rep_->memory, address(), memory, copy.address(), bytes()));
  return copy;
}

bool Tensor::Reclaim() {
  if (!is_unshared()) return false;
  ++owner().weight_version;
  return true;
}

WeightKey Tensor::weight_key() const {
  // A view of only some of the bytes needs a name of its own.
  Rep& owner = this->owner();
  Rep& named =
      owner.num_elements * SizeOf(owner.dtype) == bytes() ? owner : *rep_;
  uint64_t id = named.weight_id.load(std::memory_order_relaxed);
  if (id == 0) {
    const uint64_t fresh = next_weight_id++;
    if (named.weight_id.compare_exchange_strong(id, fresh)) id = fresh;
  }
  return {id, owner.weight_version};
}

absl::Status CopyBytes(Memory* from_memory, Address from, Memory* to_memory,
                       Address to, size_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  if (from_memory == nullptr && to_memory == nullptr) {
    std::memcpy(HostPointer(to), HostPointer(from), bytes);
    return absl::OkStatus();
  }
  if (from_memory == to_memory) return to_memory->Copy(from, to, bytes);
  if (from_memory == nullptr) {
    return to_memory->Upload(HostPointer(from), to, bytes);
  }
  if (to_memory == nullptr) {
    return from_memory->Download(from, HostPointer(to), bytes);
  }
  TFN_ASSIGN_OR_RETURN(
      Tensor staging,
      Tensor::Allocate(DType::kUInt8, {static_cast<int64_t>(bytes)}));
  TFN_RETURN_IF_ERROR(
      from_memory->Download(from, staging.mutable_raw(), bytes));
  return to_memory->Upload(staging.raw(), to, bytes);
}

}  // namespace tfn

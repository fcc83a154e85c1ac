#include "tracefn/buffer.h"

#include <cstdint>
#include <memory>

#include "core/plugin/abi.h"
#include "frontends/cpp/bridge.h"

namespace tracefn::internal {
namespace {

static_assert(buffer_alignment == TFN_ALIGNMENT &&
              buffer_padding == TFN_PADDING);

tfn::Dims SizesOf(const Shape& shape) {
  const tfn::PartialShape sizes = ToCore(shape);
  if (!sizes.is_known()) {
    Throw(tfn::ValueError("memory needs a fully known shape, not ", sizes));
  }
  Check(tfn::CheckShape(sizes.dims()));
  return sizes.dims();
}

Storage StorageOf(const Tensor& tensor) {
  const tfn::Tensor& host = Bridge::ValueOf(tensor).tensor();
  return {host.address().handle, static_cast<size_t>(host.num_elements())};
}

}  // namespace

Tensor MakeZeros(DType dtype, const Shape& shape) {
  return Bridge::Wrap(tfn::Tensor::Zeros(ToCore(dtype), SizesOf(shape)));
}

Storage ToRead(DType dtype, Tensor& tensor) {
  if (tensor.dtype() != dtype) {
    Throw(tfn::TypeError("a ", ToCore(tensor.dtype()),
                         " tensor cannot be read as ", ToCore(dtype),
                         ". Cast it first."));
  }
  tensor = Bridge::Wrap(Bridge::ValueOf(tensor).ToHost());
  return StorageOf(tensor);
}

Storage ToWrite(Tensor& tensor) {
  if (tensor.is_null()) Throw(tfn::TypeError("the buffer was moved from"));
  tfn::Value& value = Bridge::ValueOf(tensor);
  const tfn::Tensor& host = value.tensor();
  // A copy of the pointer would itself count as another user.
  if (!const_cast<tfn::Tensor&>(host).Reclaim()) {
    value = Take(tfn::Tensor::Copy(host.dtype(), host.shape(), host.raw()));
  }
  return StorageOf(tensor);
}

Tensor Borrow(DType dtype, const Shape& shape, std::span<const std::byte> bytes,
              std::function<void()> release) {
  constexpr std::string_view kWayOut =
      ". Fill a Buffer, which has what it needs, or copy it with constant.";
  const tfn::Dims sizes = SizesOf(shape);
  const size_t used = tfn::NumElements(sizes) * tfn::SizeOf(ToCore(dtype));
  if (const size_t past =
          reinterpret_cast<uintptr_t>(bytes.data()) % buffer_alignment) {
    Throw(tfn::ValueError("cannot borrow memory that starts ", past,
                          " bytes past a multiple of ", buffer_alignment,
                          kWayOut));
  }
  if (bytes.size() < used + buffer_padding) {
    Throw(tfn::ValueError("cannot borrow ", bytes.size(), " bytes as ",
                          ToCore(dtype), tfn::ShapeText(sizes),
                          ", which needs ", used, " and ", buffer_padding,
                          " more of padding", kWayOut));
  }
  std::shared_ptr<const void> loan(bytes.data(),
                                   [release = std::move(release)](const void*) {
                                     if (release) release();
                                   });
  return Bridge::Wrap(
      tfn::Tensor::Borrowing(ToCore(dtype), sizes, std::move(loan)));
}

}  // namespace tracefn::internal

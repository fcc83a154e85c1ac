#include "core/program/reference/layout.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <string>

#include "core/tensor/memory_limit.h"

namespace tfn::reference {
namespace {

constinit thread_local size_t text_bytes = 0;

}  // namespace

void TextTally::Reset() { text_bytes = 0; }

void TextTally::Add(size_t bytes) {
  if (!HasRoomFor(text_bytes += bytes)) throw std::bad_alloc();
}
namespace {

template <int64_t kSize>
void CopyPlain(const void* from, Run source, void* to, Run target,
               int64_t count) {
  const char* const in = static_cast<const char*>(from) + source.start * kSize;
  char* const out = static_cast<char*>(to) + target.start * kSize;
  if (source.step == 1 && target.step == 1) {
    std::memcpy(out, in, count * kSize);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(out + i * target.step * kSize, in + i * source.step * kSize,
                kSize);
  }
}

}  // namespace

Dims BroadcastStrides(DimsView shape, size_t rank) {
  Dims strides(rank, 0);
  int64_t stride = 1;
  for (size_t i = 1; i <= shape.size(); ++i) {
    const int64_t size = shape[shape.size() - i];
    if (size != 1) strides[rank - i] = stride;
    stride *= size;
  }
  return strides;
}

Rows::Rows(DimsView shape, std::initializer_list<DimsView> strides)
    : done_(NumElements(shape) == 0) {
  if (done_) return;
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    Axis axis{.size = shape[i]};
    std::ranges::transform(strides, axis.strides.begin(),
                           [i](DimsView each) { return each[i]; });
    Axis& last = outer_.empty() ? row_ : outer_.back();
    const auto continues = [&](int64_t outer, int64_t inner) {
      return outer == inner * last.size;
    };
    if (last.size == 1) {
      last = axis;
    } else if (std::ranges::equal(axis.strides, last.strides, continues)) {
      last.size *= axis.size;
    } else {
      outer_.push_back(axis);
    }
  }
}

void Rows::Next() {
  position_ += row_.size;
  for (Axis& axis : outer_) {
    const int64_t move = axis.index + 1 < axis.size ? 1 : -axis.index;
    axis.index += move;
    for (size_t k = 0; k < starts_.size(); ++k) {
      starts_[k] += move * axis.strides[k];
    }
    if (move == 1) return;
  }
  done_ = true;
}

void CopyRun(DType dtype, const void* from, Run source, void* to, Run target,
             int64_t count) {
  if (count == 0) return;
  if (dtype == DType::kString) {
    for (int64_t i = 0; i < count; ++i) {
      const std::string& text =
          static_cast<const std::string*>(from)[source.start + i * source.step];
      TextTally::Add(text.size());
      static_cast<std::string*>(to)[target.start + i * target.step] = text;
    }
    return;
  }
  const size_t size = SizeOf(dtype);
  const auto copy = size == 4   ? CopyPlain<4>
                    : size == 8 ? CopyPlain<8>
                    : size == 2 ? CopyPlain<2>
                                : CopyPlain<1>;
  copy(from, source, to, target, count);
}

}  // namespace tfn::reference

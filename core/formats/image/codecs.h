// The decoder of each format. DecodeImage converts what they give to the dtype
// and channels that were asked for.

#ifndef CORE_FORMATS_IMAGE_CODECS_H_
#define CORE_FORMATS_IMAGE_CODECS_H_

#include <csetjmp>
#include <string_view>

#include "core/formats/image/image.h"
#include "core/tensor/status.h"

namespace tfn::codecs {

absl::StatusOr<Tensor> DecodeJpeg(std::string_view bytes,
                                  const ImageDecoding& how);
absl::StatusOr<Tensor> DecodePng(std::string_view bytes,
                                 const ImageDecoding& how);
absl::StatusOr<Tensor> DecodeGif(std::string_view bytes,
                                 const ImageDecoding& how);
absl::StatusOr<Tensor> DecodeBmp(std::string_view bytes,
                                 const ImageDecoding& how);

// Fails if an image of this shape is empty, or is past kMaxImageElements.
absl::Status CheckSize(DimsView shape);

// libjpeg and libpng report an error by a callback that must not return.
class Trap {
 public:
  // Returns the error that `calls` ended with, if any. No local variable of
  // `calls` may have a destructor.
  template <typename Calls>
  absl::Status Run(const Calls& calls) {
    if (setjmp(jump_) == 0) calls();
    return status_;
  }

  // Within Run: ends it if `make` gives an error. The temporaries of `make`
  // are gone before the jump.
  template <typename Make>
  void Check(const Make& make) {
    status_ = make();
    if (!status_.ok()) std::longjmp(jump_, 1);
  }

 private:
  std::jmp_buf jump_;
  absl::Status status_;
};

}  // namespace tfn::codecs

#endif  // CORE_FORMATS_IMAGE_CODECS_H_

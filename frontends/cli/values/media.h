// Images and sounds as the tensors that models take and give.

#ifndef FRONTENDS_CLI_VALUES_MEDIA_H_
#define FRONTENDS_CLI_VALUES_MEDIA_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/graph/spec.h"

namespace tfn::cli {

// What neither a file nor a model says. Where one is needed but not set, there
// is a Note of the guess.
struct MediaOptions {
  struct Range {
    double black;
    double white;
  };

  std::optional<Range> pixels;
  std::optional<int32_t> sample_rate;
  // Scale an image, and cut a sound or add silence, to the input's size.
  bool resize = false;
};

bool IsImage(std::string_view bytes);
inline bool IsWav(std::string_view bytes) { return bytes.starts_with("RIFF"); }

// With the channels and the order of axes that `spec` shows.
absl::StatusOr<Tensor> ReadImage(std::string_view bytes, const TensorSpec& spec,
                                 const MediaOptions& options);
// Also sets the sample rate, unless that is set.
absl::StatusOr<Tensor> ReadWav(std::string_view bytes, const TensorSpec& spec,
                               MediaOptions& options);

// Each also takes one string that is such a file already.
absl::StatusOr<std::string> SerializePng(const Tensor& tensor,
                                         const MediaOptions& options);
absl::StatusOr<std::string> SerializeJpeg(const Tensor& tensor,
                                          const MediaOptions& options);
absl::StatusOr<std::string> SerializeWav(const Tensor& tensor,
                                         const MediaOptions& options);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_VALUES_MEDIA_H_

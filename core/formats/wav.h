// WAV files.

#ifndef CORE_FORMATS_WAV_H_
#define CORE_FORMATS_WAV_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/tensor/tensor.h"

namespace tfn {

struct Wav {
  Tensor audio;  // float32 [samples, channels], with a full scale of 1.
  int32_t sample_rate = 0;
};

// Reads integer samples of 8, 16, 24 or 32 bits and floats of 32 or 64. Where
// `channels` or `samples` is not -1, the audio is cut to that size, or extended
// with copies of its last channel and with silence.
absl::StatusOr<Wav> ParseWav(std::string_view bytes, int64_t channels = -1,
                             int64_t samples = -1);

// With 16-bit samples, clipped to the full scale. The audio is on the host.
absl::StatusOr<std::string> WavBytes(const Wav& wav);

}  // namespace tfn

#endif  // CORE_FORMATS_WAV_H_

#include "core/formats/wav.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "core/files/little_endian.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

constexpr uint16_t kPcm = 1, kFloat = 3, kExtensible = 0xFFFE;

template <int kBytes>
float PcmSample(const char* at) {
  int32_t sample = 0;
  std::memcpy(reinterpret_cast<char*>(&sample) + 4 - kBytes, at, kBytes);
  if (kBytes == 1) sample ^= INT32_MIN;  // Only these are unsigned.
  return static_cast<float>(sample) * 0x1p-31f;
}

template <typename T>
float FloatSample(const char* at) {
  return static_cast<float>(LoadLittle<T>(at));
}

struct Encoding {
  uint16_t tag;
  int bits;
  float (*read)(const char*);
};

constexpr Encoding kEncodings[] = {
    {kPcm, 8, PcmSample<1>},          {kPcm, 16, PcmSample<2>},
    {kPcm, 24, PcmSample<3>},         {kPcm, 32, PcmSample<4>},
    {kFloat, 32, FloatSample<float>}, {kFloat, 64, FloatSample<double>}};

constexpr std::pair<uint16_t, std::string_view> kTagNames[] = {
    {kPcm, "PCM"}, {2, "ADPCM"},        {kFloat, "float"}, {6, "A-law"},
    {7, "mu-law"}, {0x11, "IMA ADPCM"}, {0x31, "GSM"},     {0x55, "MP3"}};

struct Format {
  Encoding encoding;
  int64_t channels;
  int32_t sample_rate;
};

absl::StatusOr<Format> ParseFormat(std::string_view chunk) {
  if (chunk.size() < 16) return InvalidArgument("the WAV header is cut short");
  uint16_t tag = LoadLittle<uint16_t>(&chunk[0]);
  const auto channels = LoadLittle<uint16_t>(&chunk[2]);
  const auto sample_rate = LoadLittle<int32_t>(&chunk[4]);
  const auto frame_bytes = LoadLittle<uint16_t>(&chunk[12]);
  const auto bits = LoadLittle<uint16_t>(&chunk[14]);
  if (tag == kExtensible && chunk.size() >= 26) {
    tag = LoadLittle<uint16_t>(&chunk[24]);
  }
  for (const Encoding& encoding : kEncodings) {
    if (encoding.tag != tag || encoding.bits != bits) continue;
    if (channels > 0 && sample_rate > 0 && frame_bytes == channels * bits / 8) {
      return Format{encoding, channels, sample_rate};
    }
    return InvalidArgument("the WAV header is damaged: it has ", channels,
                           " channels of ", bits, " bits in frames of ",
                           frame_bytes, " bytes, at ", sample_rate, " Hz");
  }
  std::string name = absl::StrCat("format ", tag);
  for (const auto& [known, known_name] : kTagNames) {
    if (known == tag) name = known_name;
  }
  return InvalidArgument("the WAV data has ", bits, "-bit samples in ", name,
                         ". Convert it to 16-bit PCM.");
}

absl::StatusOr<Wav> ReadSamples(const Format& format, std::string_view data,
                                int64_t channels, int64_t samples) {
  const int64_t width = format.encoding.bits / 8;
  const int64_t stored = std::ssize(data) / (width * format.channels);
  if (channels == -1) channels = format.channels;
  if (samples == -1) samples = stored;
  TFN_ASSIGN_OR_RETURN(Tensor audio,
                       Tensor::Zeros(DType::kFloat32, {samples, channels}));
  float* to = audio.mutable_elements<float>().data();
  for (int64_t i = 0; i < std::min(samples, stored); ++i) {
    for (int64_t j = 0; j < channels; ++j) {
      const int64_t at = i * format.channels + std::min(j, format.channels - 1);
      *to++ = format.encoding.read(&data[at * width]);
    }
  }
  return Wav{std::move(audio), format.sample_rate};
}

}  // namespace

absl::StatusOr<Wav> ParseWav(std::string_view bytes, int64_t channels,
                             int64_t samples) {
  if (bytes.size() < 12 || !bytes.starts_with("RIFF") ||
      bytes.substr(8, 4) != "WAVE") {
    return InvalidArgument(
        "the data is no WAV file, which starts with \"RIFF....WAVE\": it "
        "starts with \"",
        absl::CHexEscape(bytes.substr(0, 12)), "\"");
  }
  bytes.remove_prefix(12);
  std::optional<Format> format;
  while (bytes.size() >= 8) {
    const std::string_view id = bytes.substr(0, 4);
    const size_t size = LoadLittle<uint32_t>(&bytes[4]);
    const std::string_view chunk = bytes.substr(8, size);
    if (id == "fmt ") {
      TFN_ASSIGN_OR_RETURN(format, ParseFormat(chunk));
    } else if (id == "data" && format) {
      // A writer to a pipe cannot know the size, and gives about the largest.
      constexpr size_t kUnknownSize = 0x7FFF0000;
      if (chunk.size() < size && size < kUnknownSize) {
        return InvalidArgument("the WAV data is cut short: it has ",
                               chunk.size(), " of ", size, " bytes of samples");
      }
      return ReadSamples(*format, chunk, channels, samples);
    }
    bytes.remove_prefix(std::min(bytes.size(), 8 + size + size % 2));
  }
  return InvalidArgument("the WAV data has no ",
                         format ? "\"data\" chunk after its" : "\"fmt \"",
                         format ? " header" : " chunk");
}

absl::StatusOr<std::string> WavBytes(const Wav& wav) {
  const Tensor& audio = wav.audio;
  if (audio.dtype() != DType::kFloat32 || audio.rank() != 2 ||
      audio.shape()[1] == 0) {
    return InvalidArgument(
        "audio must be float32 of shape [samples, channels], but is ",
        audio.dtype(), " of shape ", ShapeText(audio.shape()));
  }
  if (wav.sample_rate <= 0) {
    return InvalidArgument("sample_rate must be above 0, but is ",
                           wav.sample_rate);
  }
  const int64_t frame_bytes = 2 * audio.shape()[1];
  const int64_t size = 2 * audio.num_elements();
  if (frame_bytes > UINT16_MAX || size + 44 > UINT32_MAX ||
      frame_bytes * wav.sample_rate > UINT32_MAX) {
    return InvalidArgument("audio of shape ", ShapeText(audio.shape()), " at ",
                           wav.sample_rate, " Hz is too large for a WAV file");
  }
  std::string out = "RIFF";
  out.reserve(size + 44);
  AppendLittle<uint32_t>(size + 36, out);
  out += "WAVEfmt ";
  AppendLittle<uint32_t>(16, out);
  AppendLittle<uint16_t>(kPcm, out);
  AppendLittle<uint16_t>(audio.shape()[1], out);
  AppendLittle<uint32_t>(wav.sample_rate, out);
  AppendLittle<uint32_t>(frame_bytes * wav.sample_rate, out);
  AppendLittle<uint16_t>(frame_bytes, out);
  AppendLittle<uint16_t>(16, out);
  out += "data";
  AppendLittle<uint32_t>(size, out);
  for (const float sample : audio.elements<float>()) {
    const float scaled = std::isnan(sample) ? 0 : std::round(sample * 32768);
    AppendLittle(static_cast<int16_t>(std::clamp(scaled, -32768.f, 32767.f)),
                 out);
  }
  return out;
}

}  // namespace tfn

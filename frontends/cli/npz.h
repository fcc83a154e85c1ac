// NumPy's .npz format: a ZIP archive of .npy files.

#ifndef FRONTENDS_CLI_NPZ_H_
#define FRONTENDS_CLI_NPZ_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/serialize/files/load_limits.h"
#include "core/tensor/tensor.h"

namespace tfn::cli {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

inline bool IsNpz(std::string_view bytes) { return bytes.starts_with("PK"); }

// Lists an archive, compressed or not, and reads some of its arrays.
class NpzReader {
 public:
  // `bytes` must outlive the reader.
  static absl::StatusOr<NpzReader> Open(std::string_view bytes);

  const std::vector<std::string>& names() const { return names_; }
  // Those at these places among the names. If together they would unpack to too
  // much, it reads none.
  absl::StatusOr<std::vector<Tensor>> Read(absl::Span<const size_t> places,
                                           const LoadLimits& limits) const;

 private:
  struct Member {
    uint64_t method;
    uint64_t checksum;
    uint64_t size;
    std::string_view data;
  };

  static absl::StatusOr<Tensor> Unpack(const Member& member,
                                       const LoadLimits& limits);

  uint64_t archive_bytes_ = 0;
  std::vector<std::string> names_;
  std::vector<Member> members_;
};

// For host tensors, of less than 4 GiB in all. Nothing is compressed.
absl::StatusOr<std::string> SerializeNpz(absl::Span<const NamedTensor> arrays);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_NPZ_H_

// NumPy's .npz format: a ZIP archive of .npy files.

#ifndef FRONTENDS_CLI_NPZ_H_
#define FRONTENDS_CLI_NPZ_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/files/load_limits.h"
#include "core/tensor/tensor.h"

struct zip;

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
  // Reads the arrays at these indices of names(). If together they would unpack
  // to more than the limits allow, fails before it unpacks any.
  absl::StatusOr<std::vector<Tensor>> Read(absl::Span<const size_t> indices,
                                           const LoadLimits& limits) const;

 private:
  std::shared_ptr<zip> archive_;
  uint64_t archive_bytes_ = 0;
  std::vector<std::string> names_;
};

// For host tensors. Nothing is compressed, and equal arrays give equal bytes.
absl::StatusOr<std::string> SerializeNpz(absl::Span<const NamedTensor> arrays);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_NPZ_H_

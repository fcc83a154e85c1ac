#include "frontends/cli/npz.h"

#include <zip.h>

#include <algorithm>
#include <deque>
#include <new>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "core/tensor/status.h"
#include "frontends/cli/npy.h"

namespace tfn::cli {
namespace {

absl::Status StatusOf(const zip_error_t* error) {
  switch (zip_error_code_zip(error)) {
    case ZIP_ER_MEMORY:
      return absl::ResourceExhaustedError("there is no memory for it");
    case ZIP_ER_CRC:
      return absl::DataLossError("its checksum is wrong");
    case ZIP_ER_NOPASSWD:
    case ZIP_ER_ENCRNOTSUPP:
      return Unimplemented("it is encrypted");
    case ZIP_ER_COMPNOTSUPP:
      return Unimplemented("it is compressed, but not with deflate");
    default:
      return InvalidArgument(
          "it is a ZIP archive that is damaged or cut short");
  }
}

// libzip reads from and writes to a source, which here is bytes in memory.
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

// Borrows `bytes`.
Source SourceOf(std::string_view bytes) {
  return {zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr),
          zip_source_free};
}

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

absl::StatusOr<Archive> OpenArchive(const Source& source, int flags) {
  zip_error_t error = {};
  Archive archive(zip_open_from_source(source.get(), flags, &error),
                  zip_discard);
  if (!archive) return StatusOf(&error);
  zip_source_keep(source.get());  // For the archive, which frees it too.
  return archive;
}

absl::StatusOr<Tensor> Unpack(zip_t* archive, const zip_stat_t& member,
                              const LoadLimits& limits) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file) return StatusOf(zip_get_error(archive));
  // Uninitialised, so that a size that is only declared costs nothing.
  const std::unique_ptr<char[]> data(new (std::nothrow) char[member.size]);
  if (!data) return absl::ResourceExhaustedError("there is no memory for it");
  // The read that finds the end is the one that compares the checksum.
  char past_end = 0;
  if (std::cmp_not_equal(zip_fread(file.get(), data.get(), member.size),
                         member.size) ||
      zip_fread(file.get(), &past_end, 1) != 0) {
    return StatusOf(zip_file_get_error(file.get()));
  }
  return ParseNpy({data.get(), member.size}, limits);
}

// Makes `out` an archive of `arrays`.
absl::Status Pack(absl::Span<const NamedTensor> arrays, const Source& out) {
  constexpr uint16_t kFirstOfJanuary1980 = 0x21;
  std::deque<std::string> files;  // Borrowed until the archive is closed.
  TFN_ASSIGN_OR_RETURN(Archive archive, OpenArchive(out, ZIP_TRUNCATE));
  zip_t* const zip = archive.get();
  zip_set_archive_flag(zip, ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1);
  for (const NamedTensor& array : arrays) {
    TFN_ASSIGN_OR_RETURN(files.emplace_back(), SerializeNpy(array.tensor));
    const std::string name = array.name + ".npy";
    if (name.size() > UINT16_MAX) return InvalidArgument("a name is too long");
    const Source file = SourceOf(files.back());
    const int64_t index =
        zip_file_add(zip, name.c_str(), file.get(), ZIP_FL_OVERWRITE);
    if (index < 0) return StatusOf(zip_get_error(zip));
    zip_source_keep(file.get());  // For the archive, which frees it too.
    zip_set_file_compression(zip, index, ZIP_CM_STORE, 0);
    zip_file_set_dostime(zip, index, 0, kFirstOfJanuary1980, 0);
  }
  if (zip_close(zip) != 0) return StatusOf(zip_get_error(zip));
  std::ignore = archive.release();  // Closing has freed it.
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<NpzReader> NpzReader::Open(std::string_view bytes) {
  NpzReader reader;
  TFN_ASSIGN_OR_RETURN(reader.archive_,
                       OpenArchive(SourceOf(bytes), ZIP_RDONLY));
  reader.archive_bytes_ = bytes.size();
  zip_t* const archive = reader.archive_.get();
  for (int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    const char* const name = zip_get_name(archive, i, ZIP_FL_ENC_RAW);
    if (name == nullptr) return StatusOf(zip_get_error(archive));
    reader.names_.emplace_back(absl::StripSuffix(name, ".npy"));
  }
  return reader;
}

absl::StatusOr<std::vector<Tensor>> NpzReader::Read(
    absl::Span<const size_t> indices, const LoadLimits& limits) const {
  const auto named = [&](size_t index, const absl::Status& status) {
    return Prefixed(
        absl::StrCat("array `", absl::CHexEscape(names_[index]), "`"), status);
  };
  std::vector<zip_stat_t> members;
  uint64_t room = archive_bytes_ + limits.max_expanded_bytes;
  for (const size_t index : indices) {
    zip_stat_t& member = members.emplace_back();
    if (zip_stat_index(archive_.get(), index, 0, &member) != 0) {
      return named(index, StatusOf(zip_get_error(archive_.get())));
    }
    // Members may share their packed bytes, so those count too.
    const uint64_t size = std::max(member.size, member.comp_size);
    if (size > room) {
      return named(index,
                   PastLimit(absl::StrCat("it unpacks to ", size, " bytes"),
                             "max_expanded_bytes", limits.max_expanded_bytes));
    }
    room -= size;
  }
  std::vector<Tensor> tensors;
  for (const zip_stat_t& member : members) {
    absl::StatusOr<Tensor> tensor = Unpack(archive_.get(), member, limits);
    if (!tensor.ok()) return named(member.index, tensor.status());
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

absl::StatusOr<std::string> SerializeNpz(absl::Span<const NamedTensor> arrays) {
  const Source packed = SourceOf({});
  TFN_RETURN_IF_ERROR(Pack(arrays, packed));
  zip_stat_t stat = {};
  zip_source_stat(packed.get(), &stat);
  std::string bytes(stat.size, '\0');
  if (zip_source_open(packed.get()) != 0 ||
      zip_source_read(packed.get(), bytes.data(), bytes.size()) !=
          std::ssize(bytes)) {
    return StatusOf(zip_source_error(packed.get()));
  }
  return bytes;
}

}  // namespace tfn::cli

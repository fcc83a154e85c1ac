#include "frontends/cli/npz.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "core/tensor/status.h"
#include "frontends/cli/npy.h"

namespace tfn::cli {
namespace {

constexpr std::string_view kLocalHeader = "PK\x03\x04";
constexpr std::string_view kCentralHeader = "PK\x01\x02";
constexpr std::string_view kEnd = "PK\x05\x06";
constexpr std::string_view kEnd64 = "PK\x06\x06";
constexpr std::string_view kEnd64Locator = "PK\x06\x07";
constexpr uint64_t kStored = 0;
constexpr uint64_t kDeflated = 8;
// In a field of 32 bits, sends the reader to the ZIP64 record.
constexpr uint64_t kSeeZip64 = 0xffffffff;

absl::Status Damaged() {
  return InvalidArgument("it is a ZIP archive that is damaged or cut short");
}

// Reads little-endian fields. Past the end it gives zeros, and is no longer ok.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes, uint64_t start = 0) : rest_(bytes) {
    Bytes(start);
  }

  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }

  std::string_view Bytes(uint64_t count) {
    ok_ &= count <= rest_.size();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  uint64_t Number(size_t bytes) {
    uint64_t value = 0;
    Bytes(bytes).copy(reinterpret_cast<char*>(&value), bytes);
    return value;
  }
  void Expect(std::string_view signature) {
    if (Bytes(signature.size()) != signature) ok_ = false;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

struct Directory {
  uint64_t count;
  uint64_t start;
};

absl::StatusOr<Directory> FindDirectory(std::string_view bytes) {
  constexpr size_t kLocatorBytes = 20;
  const size_t end = bytes.rfind(kEnd);
  if (end == std::string_view::npos) return Damaged();
  const bool is_64 =
      end >= kLocatorBytes &&
      bytes.substr(end - kLocatorBytes).starts_with(kEnd64Locator);
  Cursor record(bytes, is_64 ? Cursor(bytes, end - 12).Number(8) : end);
  record.Expect(is_64 ? kEnd64 : kEnd);
  record.Bytes(is_64 ? 28 : 6);
  const uint64_t count = record.Number(is_64 ? 8 : 2);
  record.Bytes(is_64 ? 8 : 4);
  const uint64_t start = record.Number(is_64 ? 8 : 4);
  if (!record.ok()) return Damaged();
  return Directory{count, start};
}

// Gives the true values to those of `fields` that were too large for 32 bits.
void Widen(std::string_view extra, std::array<uint64_t*, 3> fields) {
  constexpr uint64_t kZip64Tag = 1;
  for (Cursor records(extra); !records.empty();) {
    const uint64_t tag = records.Number(2);
    Cursor record(records.Bytes(records.Number(2)));
    for (uint64_t* field : fields) {
      if (tag == kZip64Tag && *field == kSeeZip64) *field = record.Number(8);
    }
  }
}

uint64_t Checksum(std::string_view data) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size());
}

// The output grows with the data, so a size that is only declared costs
// nothing.
absl::StatusOr<std::string> Inflate(std::string_view data, uint64_t size) {
  constexpr size_t kChunk = 1 << 20;
  z_stream stream = {};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
    return absl::ResourceExhaustedError("there is no memory to unpack it");
  }
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::string out;
  int result = Z_OK;
  while (result == Z_OK && stream.total_out <= size) {
    const std::string_view next = data.substr(stream.total_in, kChunk);
    stream.next_in =
        const_cast<Bytef*>(reinterpret_cast<const Bytef*>(next.data()));
    stream.avail_in = static_cast<uInt>(next.size());
    const size_t more = std::min<uint64_t>(kChunk, size - stream.total_out + 1);
    out.resize(stream.total_out + more);
    stream.next_out = reinterpret_cast<Bytef*>(&out[stream.total_out]);
    stream.avail_out = static_cast<uInt>(more);
    result = inflate(&stream, Z_NO_FLUSH);
  }
  if (result != Z_STREAM_END) return Damaged();
  out.resize(stream.total_out);
  return out;
}

void Put(std::string& out, uint64_t value, size_t bytes) {
  out.append(reinterpret_cast<const char*>(&value), bytes);
}

}  // namespace

absl::StatusOr<NpzReader> NpzReader::Open(std::string_view bytes) {
  TFN_ASSIGN_OR_RETURN(const Directory directory, FindDirectory(bytes));
  NpzReader reader;
  reader.archive_bytes_ = bytes.size();
  Cursor central(bytes, directory.start);
  for (uint64_t i = 0; i < directory.count; ++i) {
    central.Expect(kCentralHeader);
    central.Bytes(4);  // Versions.
    const bool is_encrypted = (central.Number(2) & 1) != 0;
    Member member = {.method = central.Number(2)};
    central.Bytes(4);  // Time and date.
    member.checksum = central.Number(4);
    uint64_t packed_size = central.Number(4);
    member.size = central.Number(4);
    const uint64_t name_size = central.Number(2);
    const uint64_t extra_size = central.Number(2);
    const uint64_t comment_size = central.Number(2);
    central.Bytes(8);  // The disk and the attributes.
    uint64_t start = central.Number(4);
    const std::string_view name = central.Bytes(name_size);
    Widen(central.Bytes(extra_size), {&member.size, &packed_size, &start});
    central.Bytes(comment_size);

    Cursor local(bytes, start);
    local.Expect(kLocalHeader);
    local.Bytes(22);
    const uint64_t local_name_size = local.Number(2);
    local.Bytes(local_name_size + local.Number(2));
    member.data = local.Bytes(packed_size);
    if (!central.ok() || !local.ok()) return Damaged();
    if (is_encrypted) return Unimplemented("it is encrypted");
    reader.names_.emplace_back(absl::StripSuffix(name, ".npy"));
    reader.members_.push_back(member);
  }
  return reader;
}

absl::StatusOr<Tensor> NpzReader::Unpack(const Member& member,
                                         const LoadLimits& limits) {
  std::string unpacked;
  std::string_view data = member.data;
  if (member.method == kDeflated) {
    TFN_ASSIGN_OR_RETURN(unpacked, Inflate(data, member.size));
    data = unpacked;
  } else if (member.method != kStored) {
    return Unimplemented("it is compressed, but not with deflate");
  }
  if (data.size() != member.size || Checksum(data) != member.checksum) {
    return absl::DataLossError("its checksum is wrong");
  }
  return ParseNpy(data, limits);
}

absl::StatusOr<std::vector<Tensor>> NpzReader::Read(
    absl::Span<const size_t> places, const LoadLimits& limits) const {
  const auto named = [&](size_t place, const absl::Status& status) {
    return Prefixed(
        absl::StrCat("array `", absl::CHexEscape(names_[place]), "`"), status);
  };
  // Members may also share their bytes.
  uint64_t room = archive_bytes_ + limits.max_expanded_bytes;
  for (const size_t place : places) {
    const uint64_t size =
        std::max<uint64_t>(members_[place].size, members_[place].data.size());
    if (size > room) {
      return named(place,
                   PastLimit(absl::StrCat("it unpacks to ", size, " bytes"),
                             "max_expanded_bytes", limits.max_expanded_bytes));
    }
    room -= size;
  }
  std::vector<Tensor> tensors;
  for (const size_t place : places) {
    absl::StatusOr<Tensor> tensor = Unpack(members_[place], limits);
    if (!tensor.ok()) return named(place, tensor.status());
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

absl::StatusOr<std::string> SerializeNpz(absl::Span<const NamedTensor> arrays) {
  constexpr uint64_t kVersion = 20;
  constexpr uint64_t kUtf8Names = 1 << 11;
  constexpr uint64_t kFirstOfJanuary1980 = 0x21 << 16;
  std::string out;
  std::string central;
  for (const NamedTensor& array : arrays) {
    TFN_ASSIGN_OR_RETURN(const std::string data, SerializeNpy(array.tensor));
    const std::string name = array.name + ".npy";
    if (name.size() > 0xffff) return InvalidArgument("a name is too long");
    std::string shared;
    for (uint64_t field : {kVersion, kUtf8Names, kStored})
      Put(shared, field, 2);
    for (uint64_t field :
         {kFirstOfJanuary1980, Checksum(data), data.size(), data.size()}) {
      Put(shared, field, 4);
    }
    Put(shared, name.size(), 4);  // And no extra field.
    central += kCentralHeader;
    Put(central, kVersion, 2);
    central.append(shared).append(10, '\0');
    Put(central, out.size(), 4);
    central += name;
    absl::StrAppend(&out, kLocalHeader, shared, name, data);
  }
  if (out.size() + central.size() >= kSeeZip64 || arrays.size() >= 0xffff) {
    return Unimplemented("it is too large for one archive. Save each array.");
  }
  const size_t start = out.size();
  absl::StrAppend(&out, central, kEnd);
  Put(out, 0, 4);
  Put(out, arrays.size(), 2);
  Put(out, arrays.size(), 2);
  Put(out, central.size(), 4);
  Put(out, start, 4);
  Put(out, 0, 2);
  return out;
}

}  // namespace tfn::cli

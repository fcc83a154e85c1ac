// A table is blocks of entries, then a block that says where each of those is,
// then a footer that says where that one is. A key is stored as the length of
// what it shares with the one before it, and the rest.

#include "core/serialize/wire/table.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/serialize/wire/coding.h"

namespace tfn {
namespace {

constexpr uint64_t kMagic = 0xdb4775248b80fb57;
constexpr size_t kFooterBytes = 48;
constexpr size_t kTrailerBytes = 5;  // A block's compression and checksum.
constexpr char kPlainBlock = 0;
constexpr char kSnappyBlock = 1;
constexpr size_t kBlockBytes = 256 << 10;
// Entries from one whole key to the next.
constexpr size_t kRestartInterval = 16;

class BlockWriter {
 public:
  void Add(const std::string& key, std::string_view value) {
    size_t shared = 0;
    if (count_++ % kRestartInterval != 0) {
      shared = std::ranges::mismatch(key, last_key_).in1 - key.begin();
    } else if (!bytes_.empty()) {
      restarts_.push_back(static_cast<uint32_t>(bytes_.size()));
    }
    for (const size_t number : {shared, key.size() - shared, value.size()}) {
      AppendVarint(number, bytes_);
    }
    bytes_.append(key, shared).append(value);
    last_key_ = key;
  }

  size_t size() const { return bytes_.size(); }

  // Appends the block to `out`, and returns its offset and size, encoded.
  std::string Finish(std::string& out) && {
    for (const uint32_t restart : restarts_) bytes_ += BytesOf(restart);
    bytes_ += BytesOf(static_cast<uint32_t>(restarts_.size()));
    std::string handle;
    AppendVarint(out.size(), handle);
    AppendVarint(bytes_.size(), handle);
    bytes_ += kPlainBlock;
    out.append(bytes_).append(BytesOf(Masked(absl::ComputeCrc32c(bytes_))));
    return handle;
  }

 private:
  std::string bytes_;
  std::vector<uint32_t> restarts_ = {0};
  std::string last_key_;
  size_t count_ = 0;
};

// Removes a little-endian number of `width` bytes from the front.
std::optional<uint64_t> TakeFixed(std::string_view& bytes, size_t width) {
  if (bytes.size() < width) return std::nullopt;
  uint64_t number = 0;
  std::memcpy(&number, bytes.data(), width);
  bytes.remove_prefix(width);
  return number;
}

// Snappy is a series of literals and of copies of at most 64 earlier bytes.
std::optional<std::string> Unsnappy(std::string_view bytes) {
  const std::optional<uint64_t> size = TakeVarint(bytes);
  std::string out;
  while (const std::optional<uint64_t> tag = TakeFixed(bytes, 1)) {
    const uint64_t kind = *tag & 3;
    const uint64_t rest = *tag >> 2;
    if (kind == 0) {
      const auto last = rest < 60 ? rest : TakeFixed(bytes, rest - 59);
      if (!last || *last >= bytes.size()) return std::nullopt;
      out += bytes.substr(0, *last + 1);
      bytes.remove_prefix(*last + 1);
      continue;
    }
    std::optional<uint64_t> back = TakeFixed(bytes, size_t{1} << (kind - 1));
    if (back && kind == 1) *back |= rest >> 3 << 8;
    if (!back || *back == 0 || *back > out.size()) return std::nullopt;
    const uint64_t length = kind == 1 ? 4 + (rest & 7) : rest + 1;
    for (uint64_t i = 0; i < length; ++i) out += out[out.size() - *back];
  }
  return size == out.size() ? std::optional(std::move(out)) : std::nullopt;
}

class TableReader {
 public:
  using Visitor =
      absl::FunctionRef<absl::Status(const std::string&, std::string_view)>;

  // A whole key is stored at least this often in any real table.
  explicit TableReader(std::string_view bytes)
      : bytes_(bytes), allowance_(64 * bytes.size() + (1 << 20)) {}

  // Visits the entries of the block at `handle`.
  absl::Status Visit(std::string_view handle, Visitor visit) {
    const std::optional<uint64_t> offset = TakeVarint(handle);
    const std::optional<uint64_t> size = TakeVarint(handle);
    if (!offset || !size || *offset > bytes_.size() || *size > bytes_.size() ||
        *offset + *size + kTrailerBytes > bytes_.size()) {
      return DataLoss("a block lies past the end");
    }
    const auto damaged = [&](std::string_view how) {
      return DataLoss("the block at byte ", *offset, " ", how);
    };
    if (Masked(absl::ComputeCrc32c(bytes_.substr(*offset, *size + 1))) !=
        Fixed32(bytes_.substr(*offset + *size + 1))) {
      return damaged("has a wrong checksum");
    }
    std::string_view block = bytes_.substr(*offset, *size);
    std::optional<std::string> plain;
    if (const char form = bytes_[*offset + *size]; form != kPlainBlock) {
      if (form == kSnappyBlock) plain = Unsnappy(block);
      if (!plain) return damaged("cannot be decompressed");
      block = *plain;
    }
    if (!Spend(block.size())) return damaged("is listed too often");
    if (block.size() < 4) return damaged("is too short");
    const uint64_t restarts = Fixed32(block.substr(block.size() - 4));
    if (restarts >= block.size() / 4) return damaged("is too short");
    block.remove_suffix(4 * (restarts + 1));

    std::string key;
    while (!block.empty()) {
      const std::optional<uint64_t> shared = TakeVarint(block);
      const std::optional<uint64_t> own = TakeVarint(block);
      const std::optional<uint64_t> value = TakeVarint(block);
      if (!shared || !own || !value || *shared > key.size() ||
          *own > block.size() || *value > block.size() - *own ||
          !Spend(*shared)) {
        return damaged("has a damaged entry");
      }
      key.resize(*shared);
      key += block.substr(0, *own);
      TFN_RETURN_IF_ERROR(visit(key, block.substr(*own, *value)));
      block.remove_prefix(*own + *value);
    }
    return absl::OkStatus();
  }

 private:
  bool Spend(uint64_t bytes) {
    if (bytes > allowance_) return false;
    allowance_ -= bytes;
    return true;
  }

  const std::string_view bytes_;
  uint64_t allowance_;  // Bounds what a few bytes can expand to.
};

}  // namespace

std::string EncodeTable(const Table& table) {
  std::string out;
  BlockWriter index;
  BlockWriter block;
  for (size_t left = table.size(); const auto& [key, value] : table) {
    block.Add(key, value);
    if (--left == 0 || block.size() >= kBlockBytes) {
      index.Add(key, std::exchange(block, {}).Finish(out));
    }
  }
  std::string footer = BlockWriter().Finish(out);  // No blocks of metadata.
  footer += std::move(index).Finish(out);
  footer.resize(kFooterBytes - sizeof(kMagic));
  return out.append(footer).append(BytesOf(kMagic));
}

bool EndsAsTable(std::string_view bytes) {
  return bytes.size() >= kFooterBytes && bytes.ends_with(BytesOf(kMagic));
}

absl::StatusOr<Table> DecodeTable(std::string_view bytes) {
  if (!EndsAsTable(bytes)) {
    return DataLoss("it is not the index of a checkpoint, or is cut short");
  }
  std::string_view footer = bytes.substr(bytes.size() - kFooterBytes);
  if (!TakeVarint(footer) || !TakeVarint(footer)) {
    return DataLoss("its footer is damaged");
  }
  Table table;
  const auto add = [&](const std::string& key, std::string_view value) {
    if (!table.empty() && key <= table.rbegin()->first) {
      return DataLoss("its keys are out of order");
    }
    table.emplace_hint(table.end(), key, value);
    return absl::OkStatus();
  };
  TableReader reader(bytes);
  TFN_RETURN_IF_ERROR(
      reader.Visit(footer, [&](const std::string&, std::string_view handle) {
        return reader.Visit(handle, add);
      }));
  return table;
}

}  // namespace tfn

#include "core/serialize/checkpoint/bundle.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/files/file.h"
#include "core/files/folder.h"
#include "core/files/foreign_format.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/coding.h"
#include "core/serialize/wire/message.h"
#include "core/serialize/wire/saved_model.pb.h"
#include "core/serialize/wire/table.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

using Block = Bundle::Block;

// An open shard outlasts a later save, but a process may open only so many.
constexpr int kMaxOpenFiles = 64;

// So that the order of the bytes is that of the numbers: as many leading ones
// as there are bytes, all inverted for a negative number.
void AppendOrdered(int64_t number, std::string& out) {
  const auto magnitude = static_cast<uint64_t>(number < 0 ? ~number : number);
  const int width = static_cast<int>(std::bit_width(magnitude)) / 7 + 1;
  for (int i = 0; i < width; ++i) {
    const int ones = std::clamp(width - 8 * i, 0, 8);
    const int64_t digit = number >> std::min(8 * (width - 1 - i), 63);
    out += static_cast<char>(digit ^ (0xff00 >> ones));
  }
}

// The sizes of `block`, if it lies within `shape`.
std::optional<Dims> SizesOf(const Block& block, DimsView shape) {
  if (block.starts.size() != shape.size()) return std::nullopt;
  Dims sizes = block.lengths;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (sizes[i] == -1) sizes[i] = shape[i];
    if (block.starts[i] < 0 || sizes[i] < 0 ||
        sizes[i] > shape[i] - block.starts[i]) {
      return std::nullopt;
    }
  }
  return sizes;
}

// Calls `visit(place in the whole, place in the part, length)` for each row of
// a part.
template <typename Visitor>
void ForEachRow(DimsView shape, DimsView starts, DimsView sizes,
                const Visitor& visit) {
  const Dims strides = StridesOf(shape);
  const int64_t length = sizes.empty() ? 1 : sizes.back();
  for (int64_t at = 0; at < NumElements(sizes); at += length) {
    int64_t place = 0;
    for (int64_t i = std::ssize(sizes) - 1, rest = at; i >= 0; --i) {
      place += (starts[i] + rest % sizes[i]) * strides[i];
      rest /= sizes[i];
    }
    visit(place, at, length);
  }
}

absl::Status WrongChecksum() {
  return DataLoss("its bytes do not match their checksum");
}

absl::StatusOr<Tensor> DecodeStrings(std::string_view bytes,
                                     const Bundle::Entry& entry) {
  absl::StatusOr<Tensor> tensor =
      UnpackStrings(bytes, entry.shape, sizeof(entry.checksum));
  if (absl::IsInvalidArgument(tensor.status())) {
    return DataLoss("its strings do not fit its size");
  }
  TFN_RETURN_IF_ERROR(tensor.status());
  // Packing the strings again computes both checksums.
  std::string packed;
  const absl::crc32c_t crc =
      PackStrings(tensor->elements<std::string>(), packed);
  if (packed != bytes || Masked(crc) != entry.checksum) return WrongChecksum();
  return tensor;
}

absl::StatusOr<Bundle::Entry> DecodeEntry(const std::string& bytes,
                                          int num_shards,
                                          const LoadLimits& limits) {
  wire::BundleEntry proto;
  TFN_RETURN_IF_ERROR(ParseInnerMessage(bytes, limits, proto));
  const absl::StatusOr<PartialShape> shape = DecodeShape(proto.shape());
  if (!shape.ok()) return DataLoss(shape.status().message());
  if (!shape->is_known()) return DataLoss("it has the shape ", *shape);
  // A tensor that is stored in parts has no place of its own.
  if (!proto.slices().empty()) {
    proto.clear_size();
  } else if (proto.shard_id() < 0 || proto.shard_id() >= num_shards ||
             proto.offset() < 0 || proto.size() < 0) {
    return DataLoss("it has ", proto.size(), " bytes at ", proto.offset(),
                    " in shard ", proto.shard_id(), " of ", num_shards);
  }
  Bundle::Entry entry = {proto.dtype(),  shape->dims(), proto.shard_id(),
                         proto.offset(), proto.size(),  proto.crc32c()};
  for (const wire::BundleEntry::Slice& slice : proto.slices()) {
    Block& block = entry.blocks.emplace_back();
    for (const wire::BundleEntry::Extent& extent : slice.extent()) {
      block.starts.push_back(extent.start());
      block.lengths.push_back(extent.has_length() ? extent.length() : -1);
    }
  }
  return entry;
}

// From "4 6 0,2:-".
std::optional<Block> ParsePart(std::string_view text, Dims& shape) {
  const std::vector<std::string_view> words = absl::StrSplit(text, ' ');
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    if (!absl::SimpleAtoi(words[i], &shape.emplace_back())) return std::nullopt;
  }
  Block block;
  for (const std::string_view axis : absl::StrSplit(words.back(), ':')) {
    int64_t& start = block.starts.emplace_back(0);
    int64_t& length = block.lengths.emplace_back(-1);
    const std::pair<std::string_view, std::string_view> both =
        absl::StrSplit(axis, absl::MaxSplits(',', 1));
    if (axis != "-" && !(absl::SimpleAtoi(both.first, &start) &&
                         absl::SimpleAtoi(both.second, &length))) {
      return std::nullopt;
    }
  }
  return block;
}

bool IsTableAt(std::string_view path) {
  const absl::StatusOr<std::unique_ptr<InputFile>> file = InputFile::Open(path);
  if (!file.ok()) return false;
  const int64_t count = std::min<int64_t>((*file)->size(), kTellingBytes);
  std::string end(count, '\0');
  return (*file)->Read((*file)->size() - count, count, end.data()).ok() &&
         EndsAsTable(end);
}

}  // namespace

std::string Bundle::BlockKey(std::string_view name, const Block& block) {
  std::string key(1, '\0');
  for (const char c : name) {
    key += c;
    if (c == '\0' || c == '\xff') key += static_cast<char>(~c);
  }
  key.append({'\0', '\1'});
  if (!block.starts.empty()) key += '\1';
  key += static_cast<char>(block.starts.size());
  for (size_t i = 0; i < block.starts.size(); ++i) {
    AppendOrdered(block.starts[i], key);
    AppendOrdered(block.lengths[i], key);
  }
  return key;
}

Bundle::Bundle(const LoadLimits& limits) : limits_(limits) {}
Bundle::~Bundle() = default;

absl::StatusOr<std::unique_ptr<Bundle>> Bundle::Open(std::string_view prefix,
                                                     const LoadLimits& limits) {
  if (prefix.empty()) return InvalidArgument("the path is empty");
  std::unique_ptr<Bundle> self;
  bool has_index = false;
  absl::Status status = OpenOneVersion(
      [&] { return IndexPath(prefix); },
      [&](const std::string& path, const InputFile& file) -> absl::Status {
        self.reset(new Bundle(limits));
        self->prefix_ = prefix;
        has_index = false;
        TFN_ASSIGN_OR_RETURN(const std::string index, file.ReadAll(limits));
        TFN_RETURN_IF_ERROR(
            Prefixed("cannot read " + path, self->ReadIndex(index)));
        has_index = true;
        absl::Status opened;
        for (int i = 0; i < std::min(self->num_shards_, kMaxOpenFiles); ++i) {
          opened.Update(self->ShardSize(i).status());
        }
        return opened;
      });
  // A shard that cannot be opened is an error only for the tensors in it.
  if (has_index && !absl::IsAborted(status)) return self;
  if (!absl::IsNotFound(status)) return status;
  return OpenWithoutIndex(prefix, limits, status);
}

absl::StatusOr<std::unique_ptr<Bundle>> Bundle::OpenWithoutIndex(
    std::string_view prefix, const LoadLimits& limits,
    const absl::Status& no_index) {
  if (!IsTableAt(prefix)) {
    const std::string_view other = ForeignFormatAt(prefix);
    if (other.empty()) return no_index;
    return InvalidArgument("cannot read ", prefix,
                           ": it is no checkpoint, but ", other);
  }
  TFN_ASSIGN_OR_RETURN(const std::string bytes,
                       ReadRegularFile(prefix, limits));
  std::unique_ptr<Bundle> self(new Bundle(limits));
  self->prefix_ = prefix;
  TFN_RETURN_IF_ERROR(
      Prefixed(absl::StrCat("cannot read ", prefix), self->ReadIndex(bytes)));
  return self;
}

absl::StatusOr<std::unique_ptr<Bundle>> Bundle::Parse(
    std::string_view index, std::vector<std::string> shards,
    const LoadLimits& limits) {
  std::unique_ptr<Bundle> self(new Bundle(limits));
  self->shards_ = std::move(shards);
  TFN_RETURN_IF_ERROR(
      Prefixed("cannot read the checkpoint's index", self->ReadIndex(index)));
  return self;
}

absl::Status Bundle::ReadIndex(std::string_view index) {
  const absl::StatusOr<Table> table = DecodeTable(index);
  if (!table.ok()) {
    const std::string_view other = ForeignFormat(index);
    return other.empty() ? table.status() : DataLoss("it is ", other);
  }
  // A single file starts with a message in field 1, where an index has a
  // number.
  if (table->contains("") && table->at("").starts_with('\n')) {
    return ReadSingleFile(*table);
  }
  wire::BundleHeader header;
  if (!table->contains("") ||
      !ParseInnerMessage(table->at(""), limits_, header).ok() ||
      header.num_shards() < 0) {
    return DataLoss("its header is missing or damaged");
  }
  if (header.is_big_endian()) return Unimplemented("it is big-endian");
  TFN_RETURN_IF_ERROR(CheckReadable(header.version(), 1));
  num_shards_ = header.num_shards();

  std::vector<std::tuple<int, int64_t, int64_t>> extents;
  for (const auto& [key, bytes] : *table) {
    if (key.empty()) continue;
    absl::StatusOr<Entry> entry = DecodeEntry(bytes, num_shards_, limits_);
    if (!entry.ok()) return Prefixed("entry " + Quoted(key), entry.status());
    if (entry->size > 0) {
      extents.emplace_back(entry->shard, entry->offset, entry->size);
    }
    (key[0] == '\0' ? parts_ : entries_).emplace(key, *std::move(entry));
  }
  // Or a small file could hold any amount of data.
  std::ranges::sort(extents);
  for (size_t i = 1; i < extents.size(); ++i) {
    const auto& [shard, offset, size] = extents[i - 1];
    if (std::get<0>(extents[i]) == shard &&
        std::get<1>(extents[i]) - offset < size) {
      return DataLoss("two tensors share the bytes at ",
                      std::get<1>(extents[i]), " in shard ", shard);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Bundle::ShardSize(int shard) {
  if (prefix_.empty()) {
    if (shard < std::ssize(shards_)) return std::ssize(shards_[shard]);
    return absl::NotFoundError(absl::StrCat("there is no shard ", shard));
  }
  if (!files_.contains(shard)) {
    if (std::ssize(files_) == kMaxOpenFiles) files_.clear();
    TFN_ASSIGN_OR_RETURN(
        std::unique_ptr<InputFile> file,
        InputFile::Open(ShardPath(prefix_, shard, num_shards_)));
    files_[shard] = std::move(file);
  }
  return files_[shard]->size();
}

absl::Status Bundle::ReadBytes(const Entry& entry, char* to) {
  if (prefix_.empty()) {
    shards_[entry.shard].copy(to, entry.size, entry.offset);
    return absl::OkStatus();
  }
  return files_[entry.shard]->Read(entry.offset, entry.size, to);
}

absl::StatusOr<Tensor> Bundle::ReadWhole(const Entry& entry) {
  TFN_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(entry.dtype));
  if (!IsIn(dtype, kData)) return Unimplemented("the dtype ", dtype);
  if (entry.value) return entry.value;
  TFN_ASSIGN_OR_RETURN(const int64_t available, ShardSize(entry.shard));
  if (entry.size > available - entry.offset) {
    return DataLoss("it has ", entry.size, " bytes at ", entry.offset,
                    ", but shard ", entry.shard, " is cut short at ",
                    available);
  }
  if (dtype == DType::kString) {
    TFN_ASSIGN_OR_RETURN(Tensor bytes,
                         Tensor::Allocate(DType::kUInt8, {entry.size}));
    char* const start = static_cast<char*>(bytes.mutable_raw());
    TFN_RETURN_IF_ERROR(ReadBytes(entry, start));
    return DecodeStrings({start, bytes.bytes()}, entry);
  }
  const size_t size = NumElements(entry.shape) * SizeOf(dtype);
  if (std::cmp_not_equal(size, entry.size)) {
    return DataLoss("a ", dtype, " tensor of shape ", ShapeText(entry.shape),
                    " needs ", size, " bytes, but has ", entry.size);
  }
  TFN_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, entry.shape));
  char* const start = static_cast<char*>(tensor.mutable_raw());
  TFN_RETURN_IF_ERROR(ReadBytes(entry, start));
  if (Masked(absl::ComputeCrc32c({start, size})) != entry.checksum) {
    return WrongChecksum();
  }
  if (dtype == DType::kBool) {
    for (size_t i = 0; i < size; ++i) start[i] = start[i] != 0 ? 1 : 0;
  }
  return tensor;
}

absl::StatusOr<Tensor> Bundle::ReadBlocks(std::string_view key,
                                          const Entry& entry) {
  absl::Status misfit =
      DataLoss("its parts do not make up its shape ", ShapeText(entry.shape));
  std::vector<Tensor> parts;
  std::set<const Entry*> seen;
  int64_t missing = NumElements(entry.shape);
  for (const Block& block : entry.blocks) {
    const std::optional<Dims> sizes = SizesOf(block, entry.shape);
    const auto part = parts_.find(BlockKey(key, block));
    if (!sizes || part == parts_.end() || part->second.shape != *sizes ||
        part->second.dtype != entry.dtype ||
        !seen.insert(&part->second).second) {
      return misfit;
    }
    TFN_ASSIGN_OR_RETURN(parts.emplace_back(), ReadWhole(part->second));
    missing -= NumElements(*sizes);
  }
  if (missing != 0) return misfit;
  if (parts.size() == 1) return parts[0];
  TFN_ASSIGN_OR_RETURN(Tensor whole,
                       Tensor::Allocate(parts[0].dtype(), entry.shape));
  std::vector<bool> filled(whole.num_elements());
  for (size_t i = 0; i < parts.size(); ++i) {
    ForEachRow(entry.shape, entry.blocks[i].starts, parts[i].shape(),
               [&](int64_t place, int64_t at, int64_t length) {
                 CopyElements(parts[i], at, whole, place, length).IgnoreError();
                 std::fill_n(filled.begin() + place, length, true);
               });
  }
  if (std::find(filled.begin(), filled.end(), false) != filled.end()) {
    return misfit;
  }
  return whole;
}

absl::StatusOr<Tensor> Bundle::Read(std::string_view key) {
  const auto found = entries_.find(key);
  absl::StatusOr<Tensor> tensor =
      found == entries_.end()        ? absl::NotFoundError("it is not there")
      : found->second.blocks.empty() ? ReadWhole(found->second)
                                     : ReadBlocks(key, found->second);
  if (tensor.ok()) return tensor;
  if (absl::IsDataLoss(tensor.status()) && !prefix_.empty()) {
    const std::string shard =
        ShardPath(prefix_, found->second.shard, num_shards_);
    if (const std::string_view other = ForeignFormatAt(shard);
        other.starts_with("a Git LFS")) {
      tensor = DataLoss(shard, " is ", other);
    }
  }
  return Prefixed(
      absl::StrCat("cannot read ", Quoted(key), " from the checkpoint",
                   prefix_.empty() ? "" : " ", prefix_),
      tensor.status());
}

absl::StatusOr<Tensor> Bundle::ReadPart(std::string_view key,
                                        std::string_view part) {
  if (!last_ || last_key_ != key) {
    TFN_ASSIGN_OR_RETURN(last_, Read(key));
    last_key_ = key;
  }
  if (part.empty()) return std::move(last_);
  Dims shape;
  const std::optional<Block> block = ParsePart(part, shape);
  const std::optional<Dims> sizes =
      block && shape == last_.shape() ? SizesOf(*block, shape) : std::nullopt;
  if (!sizes) {
    return InvalidArgument(Quoted(part), " is no part of ", Quoted(key),
                           ", which has the shape ", ShapeText(last_.shape()));
  }
  TFN_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(last_.dtype(), *sizes));
  ForEachRow(shape, block->starts, *sizes,
             [&](int64_t place, int64_t at, int64_t length) {
               CopyElements(last_, place, tensor, at, length).IgnoreError();
             });
  return tensor;
}

}  // namespace tfn

#include "core/serialize/mutation/mutation.h"

#include <iterator>

#include "core/serialize/checkpoint/checkpoint.h"
#include "core/serialize/mutation/mutator.h"
#include "core/serialize/wire/coding.h"
#include "core/serialize/wire/message.h"
#include "core/serialize/wire/saved_model.pb.h"
#include "core/serialize/wire/table.h"
#include "core/serialize/wire/tensor_proto.h"
#include "google/protobuf/text_format.h"

namespace tfn {
namespace {

namespace pb = google::protobuf;

template <typename Message, typename Change>
void MutateMessage(std::string& bytes, Mutator& m, const Change& change) {
  Message message;
  if (m.OneIn(20) || !ParseMessage(bytes, "", {}, message).ok()) {
    return m.Change(bytes);
  }
  do {
    change(message);
  } while (m.OneIn(3));
  if (m.OneIn(200)) {
    pb::TextFormat::PrintToString(message, &bytes);
  } else {
    bytes = message.SerializeAsString();
  }
}

template <typename Message>
void MutateFields(std::string& bytes, Mutator& m) {
  MutateMessage<Message>(bytes, m,
                         [&](Message& message) { m.Change(message); });
}

void MutateObjects(const std::string& index, Table& table, std::string& shard,
                   Mutator& m) {
  const auto bundle = Bundle::Parse(index, {shard});
  const absl::StatusOr<Tensor> stored =
      bundle.ok() ? (*bundle)->Read(kObjectGraphKey) : bundle.status();
  wire::BundleEntry entry;
  std::string& value = table[std::string(kObjectGraphKey)];
  if (!stored.ok() || stored->dtype() != DType::kString ||
      stored->num_elements() != 1 || !entry.ParseFromString(value)) {
    return;
  }
  std::string objects = stored->elements<std::string>()[0];
  MutateFields<wire::TrackableObjectGraph>(objects, m);
  if (entry.offset() + entry.size() == std::ssize(shard))
    shard.resize(entry.offset());
  entry.set_offset(std::ssize(shard));
  entry.set_crc32c(Masked(PackStrings({&objects, 1}, shard)));
  entry.set_size(std::ssize(shard) - entry.offset());
  value = entry.SerializeAsString();
}

void MutateEntry(std::string& value, std::string& shard, Mutator& m) {
  if (m.OneIn(4)) {
    m.Change(shard);
  } else {
    MutateFields<wire::BundleEntry>(value, m);
  }
  wire::BundleEntry entry;
  if (!entry.ParseFromString(value) || entry.dtype() == wire::DT_STRING ||
      static_cast<uint64_t>(entry.offset()) > shard.size()) {
    return;
  }
  entry.set_crc32c(
      Masked(absl::ComputeCrc32c(shard.substr(entry.offset(), entry.size()))));
  value = entry.SerializeAsString();
}

// Changes the table's first block, or the one that lists the others, in place.
void MutateBlock(std::string& index, Mutator& m) {
  constexpr size_t kFooterBytes = 48;
  constexpr uint64_t kTrailerBytes = 5;
  if (!EndsAsTable(index)) return m.Change(index);
  std::string_view footer =
      std::string_view(index).substr(index.size() - kFooterBytes);
  uint64_t numbers[4];
  for (uint64_t& number : numbers)
    number = TakeVarint(footer).value_or(0) % index.size();
  const bool is_first = !m.OneIn(4);
  const uint64_t offset = is_first ? 0 : numbers[2];
  const uint64_t size =
      is_first ? std::max(numbers[0], kTrailerBytes) - kTrailerBytes
               : numbers[3];
  if (offset + size + kTrailerBytes > index.size()) return;
  std::string block = index.substr(offset, size + 1);
  const char form = m.OneIn(8) ? static_cast<char>(m.Below(2)) : block.back();
  m.Change(block);
  block.resize(size);
  block += form;
  block += BytesOf(Masked(absl::ComputeCrc32c(block)));
  index.replace(offset, block.size(), block);
}

}  // namespace

void MutateGraphDef(std::string& bytes, const Mutation& mutation) {
  Mutator m(mutation);
  MutateMessage<wire::GraphDef>(bytes, m, [&](wire::GraphDef& graph) {
    if (m.OneIn(60)) graph.Clear();
    if (m.OneIn(8)) return m.Change(graph);
    m.ChangeNodes(graph, /*prefers_functions=*/false);
  });
}

void MutateSavedModel(std::string& bytes, const Mutation& mutation) {
  Mutator m(mutation);
  MutateMessage<wire::SavedModelDef>(bytes, m, [&](wire::SavedModelDef& model) {
    if (model.meta_graphs().empty() || m.OneIn(2)) return m.Change(model);
    wire::MetaGraphDef& meta = m.OneOf(*model.mutable_meta_graphs());
    if (meta.has_object_graph_def() && !m.OneIn(4)) {
      return m.Change(*meta.mutable_object_graph_def());
    }
    m.ChangeNodes(*meta.mutable_graph_def(), meta.has_object_graph_def());
  });
}

void MutateBundle(std::string& index, std::string& shard,
                  const Mutation& mutation) {
  Mutator m(mutation);
  if (m.OneIn(10)) return m.Change(m.OneIn(2) ? index : shard);
  absl::StatusOr<Table> table = DecodeTable(index);
  if (m.OneIn(5) || !table.ok() || table->empty()) return MutateBlock(index, m);
  auto& [key, value] = *std::next(table->begin(), m.Below(std::ssize(*table)));
  if (m.OneIn(3) && table->contains(std::string(kObjectGraphKey))) {
    MutateObjects(index, *table, shard, m);
  } else if (m.OneIn(8)) {
    auto moved = table->extract(std::string(key));
    m.Change(moved.key());
    table->insert(std::move(moved));
  } else if (key.empty()) {
    MutateFields<wire::BundleHeader>(value, m);
  } else {
    MutateEntry(value, shard, m);
  }
  index = EncodeTable(*table);
}

}  // namespace tfn

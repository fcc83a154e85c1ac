// TensorFlow 1's first form of a checkpoint: one table, with a list of the
// tensors and then a message for each part of each.

#include <map>
#include <string>
#include <utility>

#include "core/serialize/checkpoint/bundle.h"
#include "core/serialize/checkpoint/checkpoint.pb.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/coding.h"
#include "core/serialize/wire/message.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// Adds the block of `data` to `whole`, and returns the entry of that part.
absl::StatusOr<Bundle::Entry> DecodePart(wire::SavedSlices::Data& data,
                                         Bundle::Entry& whole) {
  if (data.slice().extent_size() != std::ssize(whole.shape)) {
    return DataLoss("a part has another rank than the whole");
  }
  Bundle::Block& block = whole.blocks.emplace_back();
  Bundle::Entry part = {whole.dtype};
  for (const wire::BundleEntry::Extent& extent : data.slice().extent()) {
    block.starts.push_back(extent.start());
    block.lengths.push_back(extent.has_length() ? extent.length() : -1);
    part.shape.push_back(extent.has_length() ? extent.length()
                                             : whole.shape[part.shape.size()]);
  }
  // A dtype that tracefn lacks is an error only if the tensor is read.
  if (!DecodeDType(whole.dtype).ok()) return part;
  wire::TensorProto& proto = *data.mutable_data();
  proto.set_dtype(static_cast<wire::DataType>(whole.dtype));
  proto.clear_tensor_shape();
  for (const int64_t size : part.shape) {
    proto.mutable_tensor_shape()->add_dim()->set_size(size);
  }
  if (ExpandedBytes(proto) > 0) return DataLoss("a part lacks elements");
  int64_t allowance = 0;
  absl::StatusOr<Tensor> value = DecodeTensor(proto, allowance);
  if (!value.ok()) return DataLoss(value.status().message());
  part.value = *std::move(value);
  return part;
}

}  // namespace

absl::Status Bundle::ReadSingleFile(
    const std::map<std::string, std::string>& table) {
  for (const auto& [key, bytes] : table) {
    wire::SavedSlices proto;
    TFN_RETURN_IF_ERROR(ParseInnerMessage(bytes, limits_, proto));
    if (key.empty()) {
      for (const auto& tensor : proto.meta().tensor()) {
        const absl::StatusOr<PartialShape> shape = DecodeShape(tensor.shape());
        if (!shape.ok() || !shape->is_known()) {
          return DataLoss("the shape of ", Quoted(tensor.name()),
                          " is damaged");
        }
        entries_[tensor.name()] = {tensor.type(), shape->dims()};
      }
      continue;
    }
    const std::string& name = proto.data().name();
    const auto whole = entries_.find(name);
    if (whole == entries_.end()) {
      return DataLoss("it has a part of ", Quoted(name), ", which it lacks");
    }
    absl::StatusOr<Entry> part =
        DecodePart(*proto.mutable_data(), whole->second);
    if (!part.ok()) return Prefixed("entry " + Quoted(name), part.status());
    parts_[BlockKey(name, whole->second.blocks.back())] = *std::move(part);
  }
  for (const auto& [name, entry] : entries_) {
    if (entry.blocks.empty()) return DataLoss(Quoted(name), " has no value");
  }
  return absl::OkStatus();
}

}  // namespace tfn

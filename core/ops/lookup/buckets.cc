#include "core/ops/lookup/buckets.h"

#include <vector>

#include "core/ops/lookup/rows.h"
#include "core/ops/text/hashes.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

using lookup::CopyRow;
using lookup::SameRow;
using lookup::ShapeOfMany;

uint64_t HashOfKey(const Tensor& keys, int64_t row, int64_t width) {
  const auto hash_at = [&](int64_t i) -> uint64_t {
    return keys.dtype() == DType::kString
               ? strings::MurmurHash(keys.elements<std::string>()[i])
               : IntAt(keys, i);
  };
  if (width == 1) return hash_at(row);
  uint64_t hash = 0;
  for (int64_t i = row * width; i < (row + 1) * width; ++i)
    hash ^= hash_at(i) + 0x9e3779b97f4a7800 + (hash << 10) + (hash >> 4);
  return hash;
}

}  // namespace

bool IsMarker(const Table::Type& type, const Tensor& keys, int64_t i) {
  const int64_t width = type.empty_key.num_elements();
  return SameRow(keys, i, type.empty_key, 0, width) ||
         SameRow(keys, i, type.deleted_key, 0, width);
}

absl::StatusOr<Table::Entries> ToBuckets(const Table::Type& type,
                                         const Table::Entries& entries) {
  const int64_t size = entries.keys.shape()[0];
  const int64_t key_width = type.empty_key.num_elements();
  const int64_t value_width = NumElements(type.value_shape);
  int64_t count = type.initial_buckets;
  while (static_cast<double>(size) >
             static_cast<double>(count) * type.max_load &&
         count < int64_t{1} << 60) {
    count *= 2;
  }
  Table::Entries buckets;
  TFN_ASSIGN_OR_RETURN(buckets.keys,
                       Tensor::Allocate(type.key_dtype, {count, key_width}));
  TFN_ASSIGN_OR_RETURN(buckets.values,
                       Tensor::Zeros(type.value_dtype, {count, value_width}));
  for (int64_t i = 0; i < count; ++i)
    CopyRow(type.empty_key, 0, buckets.keys, i, key_width);
  std::vector<bool> is_taken(count);
  for (int64_t i = 0; i < size; ++i) {
    int64_t at = static_cast<int64_t>(HashOfKey(entries.keys, i, key_width) &
                                      (count - 1));
    for (int64_t step = 1; is_taken[at]; ++step) at = (at + step) & (count - 1);
    is_taken[at] = true;
    CopyRow(entries.keys, i, buckets.keys, at, key_width);
    CopyRow(entries.values, i, buckets.values, at, value_width);
  }
  return buckets;
}

absl::StatusOr<Table::Entries> FromBuckets(const Table::Type& type,
                                           const Table::Entries& buckets) {
  const auto& [keys, values] = buckets;
  const int64_t key_width = type.empty_key.num_elements();
  const int64_t value_width = NumElements(type.value_shape);
  const int64_t count = keys.rank() == 2 ? keys.shape()[0] : 0;
  if (keys.dtype() != type.key_dtype ||
      keys.shape() != Dims{count, key_width} ||
      values.dtype() != type.value_dtype ||
      values.shape() != Dims{count, value_width}) {
    return InvalidArgument("the table's buckets are ", type.key_dtype, "[n, ",
                           key_width, "] and ", type.value_dtype, "[n, ",
                           value_width, "], not ", keys.dtype(),
                           ShapeText(keys.shape()), " and ", values.dtype(),
                           ShapeText(values.shape()));
  }
  int64_t size = 0;
  for (int64_t i = 0; i < count; ++i) size += IsMarker(type, keys, i) ? 0 : 1;
  Table::Entries entries;
  TFN_ASSIGN_OR_RETURN(
      entries.keys,
      Tensor::Allocate(type.key_dtype, ShapeOfMany({size}, type.key_shape())));
  TFN_ASSIGN_OR_RETURN(entries.values,
                       Tensor::Allocate(type.value_dtype,
                                        ShapeOfMany({size}, type.value_shape)));
  for (int64_t i = 0, row = 0; i < count; ++i) {
    if (IsMarker(type, keys, i)) continue;
    CopyRow(keys, i, entries.keys, row, key_width);
    CopyRow(values, i, entries.values, row++, value_width);
  }
  return entries;
}

}  // namespace tfn

#include "tracefn/lookup.h"

#include "core/ops/lookup/lookup.h"
#include "frontends/cpp/bridge.h"

namespace tracefn::lookup {
namespace {

using internal::Bridge;
using internal::Check;
using internal::ToCore;
using Kind = tfn::Table::Kind;

const tfn::Table::Type& TypeOf(const Tensor& handle) {
  return Bridge::ValueOf(handle).tensor().object<tfn::Table>().type();
}

// A tensor that is of use after the current trace too, if its value is known.
tfn::Value Lasting(const Operand& operand, tfn::DType dtype) {
  tfn::Value value = Bridge::ToValue(operand, dtype);
  Check(value.status());
  tfn::Tensor known = value.static_value();
  return known ? tfn::Value(std::move(known)) : value;
}

Tensor Filled(const Initializer& initializer) {
  const auto make = [](DType keys, DType values) {
    return Bridge::Wrap(tfn::NewTable(
        {.key_dtype = ToCore(keys), .value_dtype = ToCore(values)}));
  };
  if (const auto* const given =
          std::get_if<KeyValueTensorInitializer>(&initializer)) {
    Tensor table = make(given->keys.dtype(), given->values.dtype());
    Check(tfn::FillTable(Bridge::ValueOf(table), Bridge::ValueOf(given->keys),
                         Bridge::ValueOf(given->values)));
    return table;
  }
  const auto& file = std::get<TextFileInitializer>(initializer);
  if (file.vocab_size.value_or(1) <= 0)
    Check(tfn::ValueError("vocab_size must be positive, but is ",
                          *file.vocab_size));
  Tensor table = make(file.key_dtype, file.value_dtype);
  Check(tfn::FillTable(
      Bridge::ValueOf(table),
      {file.filename, file.key_index, file.value_index,
       file.vocab_size.value_or(-1), std::string(1, file.delimiter),
       file.value_index_offset}));
  return table;
}

Tensor Vocabulary(const Initializer& initializer, int64_t buckets) {
  if (buckets <= 0)
    Check(tfn::ValueError(
        "num_oov_buckets must be positive. Without any, use StaticHashTable."));
  Tensor table = Filled(initializer);
  const tfn::Table::Type& type = TypeOf(table);
  if (type.key_dtype == tfn::DType::kInt32 ||
      type.value_dtype != tfn::DType::kInt64) {
    Check(
        tfn::TypeError("a vocabulary is from int64 or string to int64, but the "
                       "initializer is from ",
                       type.key_dtype, " to ", type.value_dtype));
  }
  return table;
}

tfn::Table::Type MutableType(DType keys, DType values,
                             const Operand& fallback) {
  const tfn::PartialShape shape = Lasting(fallback, ToCore(values)).shape();
  if (!shape.is_known())
    Check(tfn::ValueError(
        "the shape of a table's default value must be known, but is ", shape));
  return {Kind::kMutable, ToCore(keys), ToCore(values), shape.dims()};
}

Tensor Dense(tfn::Table::Type type, const Operand& empty_key,
             const Operand& deleted_key, int64_t buckets) {
  type.kind = Kind::kDense;
  type.initial_buckets = buckets;
  return Bridge::Wrap(tfn::NewTable(type, Lasting(empty_key, type.key_dtype),
                                    Lasting(deleted_key, type.key_dtype)));
}

}  // namespace

Table::Table(Tensor handle, const Operand& default_value, int64_t buckets)
    : handle_(std::move(handle)),
      default_value_(
          Bridge::Wrap(Lasting(default_value, TypeOf(handle_).value_dtype))),
      buckets_(buckets) {}

DType Table::key_dtype() const {
  return internal::FromCore(TypeOf(handle_).key_dtype);
}

DType Table::value_dtype() const {
  return internal::FromCore(TypeOf(handle_).value_dtype);
}

Tensor Table::lookup(const Operand& keys) const {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(keys)));
  const tfn::Value& table = Bridge::ValueOf(handle_);
  const tfn::Value wanted = Bridge::ToValue(keys, TypeOf(handle_).key_dtype);
  return Bridge::Wrap(
      buckets_ > 0
          ? tfn::TableFindOrHash(table, wanted, buckets_)
          : tfn::TableFind(table, wanted, Bridge::ValueOf(default_value_)));
}

Tensor Table::size(internal::Here here) const {
  const tfn::OriginScope origin(ToCore(here));
  const tfn::Value entries = tfn::TableSize(Bridge::ValueOf(handle_));
  return Bridge::Wrap(
      buckets_ > 0
          ? tfn::Apply("AddV2", {entries, tfn::Tensor::Scalar(buckets_)})
          : entries);
}

std::pair<Tensor, Tensor> Table::export_entries(internal::Here here) const {
  const tfn::OriginScope origin(ToCore(here));
  const tfn::Values parts = internal::Take(
      tfn::ExportTable(Bridge::ValueOf(handle_), TypeOf(handle_)));
  return {Bridge::Wrap(parts[0]), Bridge::Wrap(parts[1])};
}

StaticHashTable::StaticHashTable(const Initializer& initializer,
                                 const Operand& default_value)
    : Table(Filled(initializer), default_value) {}

StaticVocabularyTable::StaticVocabularyTable(const Initializer& initializer,
                                             int64_t num_oov_buckets)
    : Table(Vocabulary(initializer, num_oov_buckets), -1, num_oov_buckets) {}

MutableHashTable::MutableHashTable(DType key_dtype, DType value_dtype,
                                   const Operand& default_value)
    : Table(Bridge::Wrap(tfn::NewTable(
                MutableType(key_dtype, value_dtype, default_value))),
            default_value) {}

void MutableHashTable::insert(const Operand& keys,
                              const Operand& values) const {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(keys)));
  Check(tfn::TableInsert(Bridge::ValueOf(resource_handle()),
                         Bridge::ToValue(keys, ToCore(key_dtype())),
                         Bridge::ToValue(values, ToCore(value_dtype()))));
}

void MutableHashTable::remove(const Operand& keys) const {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(keys)));
  Check(tfn::TableRemove(Bridge::ValueOf(resource_handle()),
                         Bridge::ToValue(keys, ToCore(key_dtype()))));
}

DenseHashTable::DenseHashTable(DType key_dtype, DType value_dtype,
                               const Operand& default_value,
                               const Operand& empty_key,
                               const Operand& deleted_key,
                               int64_t initial_num_buckets)
    : MutableHashTable(Dense(MutableType(key_dtype, value_dtype, default_value),
                             empty_key, deleted_key, initial_num_buckets),
                       default_value) {}

}  // namespace tracefn::lookup

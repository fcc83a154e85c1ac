#include "core/ops/lookup/table.h"

#include <bit>
#include <mutex>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "core/ops/lookup/buckets.h"
#include "core/ops/lookup/rows.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

using lookup::CopyRow;
using lookup::SameRow;
using lookup::ShapeOfMany;

// For a message. The tensor's elements are scalars.
std::string TextAt(const Tensor& tensor, int64_t i) {
  if (tensor.dtype() == DType::kString) {
    const std::string_view text = tensor.elements<std::string>()[i];
    return absl::StrCat("\"", absl::Utf8SafeCHexEscape(text.substr(0, 100)),
                        "\"");
  }
  Tensor one = Tensor::Zeros(tensor.dtype(), {}).value();
  CopyRow(tensor, i, one, 0, 1);
  return FormatElements(one);
}

absl::Status CheckDense(const Table::Type& type) {
  const Dims shape = type.key_shape();
  if (shape.size() > 1 || NumElements(shape) == 0 ||
      type.deleted_key.shape() != shape) {
    return InvalidArgument(
        "empty_key and deleted_key must be scalars, or vectors of one length, "
        "but have the shapes ",
        ShapeText(shape), " and ", ShapeText(type.deleted_key.shape()));
  }
  if (SameBits(type.empty_key, type.deleted_key))
    return InvalidArgument("empty_key and deleted_key must differ");
  if (type.initial_buckets < 4 ||
      !std::has_single_bit<uint64_t>(type.initial_buckets)) {
    return InvalidArgument(
        "initial_num_buckets must be a power of 2 from 4 on, but is ",
        type.initial_buckets);
  }
  if (type.max_load > 0 && type.max_load < 1) return absl::OkStatus();
  return InvalidArgument("max_load_factor must be between 0 and 1, but is ",
                         type.max_load);
}

}  // namespace

// The entries, without gaps, and an index of their keys.
class Table::Rows {
 public:
  explicit Rows(const Type& type)
      : type_(type),
        key_width_(NumElements(type.key_shape())),
        value_width_(NumElements(type.value_shape)) {}

  int64_t size() const { return size_; }

  void Find(const Tensor& keys, const Tensor& fallback, Tensor& values) {
    const int64_t step = fallback.shape() == type_.value_shape ? 0 : 1;
    ForEach(keys, [&](int64_t i, const auto& index, auto key) {
      if (const auto found = index.find(key); found != index.end()) {
        CopyRow(values_, found->second, values, i, value_width_);
      } else {
        CopyRow(fallback, i * step, values, i, value_width_);
      }
    });
  }

  // Of two values for a key, a mutable table takes the later.
  absl::Status Insert(const Entries& entries) {
    TFN_RETURN_IF_ERROR(
        Reserve(size_ + entries.keys.num_elements() / key_width_));
    absl::Status status;
    ForEach(entries.keys, [&](int64_t i, auto& index, auto key) {
      const auto [place, is_new] = index.try_emplace(key, size_);
      const int64_t row = place->second;
      if (is_new) {
        CopyRow(entries.keys, i, keys_, size_++, key_width_);
      } else if (type_.kind == Kind::kStatic && status.ok() &&
                 !SameRow(entries.values, i, values_, row, value_width_)) {
        status = FailedPrecondition("the key ", TextAt(entries.keys, i),
                                    " has two values, ", TextAt(values_, row),
                                    " and ", TextAt(entries.values, i));
      }
      CopyRow(entries.values, i, values_, row, value_width_);
    });
    return status;
  }

  void Remove(const Tensor& keys) {
    ForEach(keys, [&](int64_t, auto& index, auto key) {
      const auto gone = index.extract(key);
      if (gone.empty() || gone.mapped() == --size_) return;
      const int64_t row = gone.mapped();
      CopyRow(keys_, size_, keys_, row, key_width_);
      CopyRow(values_, size_, values_, row, value_width_);
      ForEach(keys_, row, row + 1, [&](int64_t, auto& same, auto last) {
        same.find(last)->second = row;
      });
    });
  }

  // A copy, with room for `count` rows.
  absl::StatusOr<Entries> Copy(int64_t count) const {
    Entries copy;
    TFN_ASSIGN_OR_RETURN(
        copy.keys, Tensor::Allocate(type_.key_dtype,
                                    ShapeOfMany({count}, type_.key_shape())));
    TFN_ASSIGN_OR_RETURN(
        copy.values, Tensor::Allocate(type_.value_dtype,
                                      ShapeOfMany({count}, type_.value_shape)));
    if (size_ == 0) return copy;
    CopyRow(keys_, 0, copy.keys, 0, size_ * key_width_);
    CopyRow(values_, 0, copy.values, 0, size_ * value_width_);
    return copy;
  }

  bool HasSameEntries(const Rows& other) {
    if (size_ != other.size_) return false;
    bool are_same = true;
    if (size_ == 0) return are_same;
    ForEach(other.keys_, 0, size_, [&](int64_t i, const auto& index, auto key) {
      const auto found = index.find(key);
      are_same &=
          found != index.end() &&
          SameRow(values_, found->second, other.values_, i, value_width_);
    });
    return are_same;
  }

 private:
  absl::Status Reserve(int64_t count) {
    const int64_t room = keys_ ? keys_.shape()[0] : 0;
    if (count <= room) return absl::OkStatus();
    TFN_ASSIGN_OR_RETURN(Entries larger, Copy(std::max(count, 2 * room)));
    keys_ = std::move(larger.keys);
    values_ = std::move(larger.values);
    return absl::OkStatus();
  }

  // Calls `visit` with the number of each key, the index for its kind, and the
  // key as that has it.
  template <typename Visit>
  void ForEach(const Tensor& keys, int64_t begin, int64_t end,
               const Visit& visit) {
    if (key_width_ > 1) {
      std::string joined;
      for (int64_t i = begin; i < end; ++i) {
        joined.clear();
        for (int64_t k = i * key_width_; k < (i + 1) * key_width_; ++k) {
          if (keys.dtype() == DType::kString) {
            const std::string& part = keys.elements<std::string>()[k];
            absl::StrAppend(&joined, part.size(), ":", part);
          } else {
            absl::StrAppend(&joined, IntAt(keys, k), ":");
          }
        }
        visit(i, by_text_, std::string_view(joined));
      }
    } else if (keys.dtype() == DType::kString) {
      const std::string* const all = keys.elements<std::string>().data();
      for (int64_t i = begin; i < end; ++i)
        visit(i, by_text_, std::string_view(all[i]));
    } else {
      const bool is_wide = keys.dtype() == DType::kInt64;
      for (int64_t i = begin; i < end; ++i) {
        visit(i, by_number_,
              is_wide ? keys.elements<int64_t>()[i]
                      : int64_t{keys.elements<int32_t>()[i]});
      }
    }
  }
  template <typename Visit>
  void ForEach(const Tensor& keys, const Visit& visit) {
    ForEach(keys, 0, keys.num_elements() / key_width_, visit);
  }

  const Type& type_;
  const int64_t key_width_;
  const int64_t value_width_;
  int64_t size_ = 0;
  Tensor keys_;  // These have room for at least `size_` rows, or are null.
  Tensor values_;
  absl::flat_hash_map<int64_t, int64_t> by_number_;
  absl::flat_hash_map<std::string, int64_t> by_text_;
};

Table::Table(Type type)
    : StatefulObject(kTag),
      type_(std::move(type)),
      rows_(std::make_unique<Rows>(type_)),
      is_filled_(!is_static()) {}

Table::~Table() = default;

absl::StatusOr<Tensor> Table::New(Type type) {
  if (!IsIn(type.key_dtype,
            SetOf(DType::kInt32, DType::kInt64, DType::kString))) {
    return TypeError("a table's keys must be int32, int64 or string, not ",
                     type.key_dtype);
  }
  if (!IsIn(type.value_dtype, kData))
    return TypeError("a table's values cannot be ", type.value_dtype);
  if (type.value_shape.size() > 1) {
    return InvalidArgument(
        "a table's values must be scalars or vectors, but have the shape ",
        ShapeText(type.value_shape));
  }
  if (type.kind == Kind::kDense) TFN_RETURN_IF_ERROR(CheckDense(type));
  return Tensor::Holding(std::unique_ptr<Table>(new Table(std::move(type))));
}

PartialShape Table::element_shape() const {
  return type_.key_shape().empty() ? PartialShape(type_.value_shape)
                                   : PartialShape();
}

std::unique_lock<Mutex> Table::LockToRead() const {
  return is_static() && is_filled() ? std::unique_lock<Mutex>()
                                    : std::unique_lock(mutex_);
}

absl::StatusOr<Dims> Table::CheckKeys(const Tensor& keys) const {
  if (keys.dtype() != type_.key_dtype)
    return TypeError("the table's keys are ", type_.key_dtype, ", not ",
                     keys.dtype());
  Dims places = keys.shape();
  if (type_.kind != Kind::kDense) return places;
  const int64_t width = type_.empty_key.num_elements();
  if (type_.empty_key.rank() > 0) {
    if (places.empty() || places.back() != width) {
      return InvalidArgument("a key of the table has ", width,
                             " elements, but the keys have the shape ",
                             ShapeText(places));
    }
    places.pop_back();
  }
  for (int64_t i = 0; i < keys.num_elements() / width; ++i) {
    if (IsMarker(type_, keys, i))
      return InvalidArgument(
          "key ", i,
          " is the table's empty_key or deleted_key, which cannot be used");
  }
  return places;
}

absl::Status Table::CheckEntries(const Entries& entries) const {
  TFN_ASSIGN_OR_RETURN(const Dims places, CheckKeys(entries.keys));
  if (entries.values.dtype() != type_.value_dtype) {
    return TypeError("the table's values are ", type_.value_dtype, ", not ",
                     entries.values.dtype());
  }
  const Dims wanted = ShapeOfMany(places, type_.value_shape);
  if (entries.values.shape() == wanted) return absl::OkStatus();
  return InvalidArgument("keys of the shape ", ShapeText(entries.keys.shape()),
                         " need values of the shape ", ShapeText(wanted),
                         ", not ", ShapeText(entries.values.shape()));
}

absl::Status Table::CheckMutable() const {
  if (!is_static()) return absl::OkStatus();
  return FailedPrecondition(
      "a static table cannot be changed. Use a MutableHashTable.");
}

absl::Status Table::CheckFilled() const {
  if (is_filled()) return absl::OkStatus();
  return FailedPrecondition(
      "the table is not initialized: nothing has filled it");
}

int64_t Table::size() const {
  const auto lock = LockToRead();
  return rows_->size();
}

absl::StatusOr<Tensor> Table::Find(const Tensor& keys,
                                   const Tensor& fallback) const {
  TFN_RETURN_IF_ERROR(CheckFilled());
  TFN_ASSIGN_OR_RETURN(const Dims places, CheckKeys(keys));
  if (fallback.dtype() != type_.value_dtype) {
    return TypeError("the table's values are ", type_.value_dtype,
                     ", but the default is ", fallback.dtype());
  }
  const Dims shape = ShapeOfMany(places, type_.value_shape);
  if (fallback.shape() != type_.value_shape && fallback.shape() != shape) {
    return InvalidArgument(
        "the default must have the shape ", ShapeText(type_.value_shape),
        " or ", ShapeText(shape), ", not ", ShapeText(fallback.shape()));
  }
  TFN_ASSIGN_OR_RETURN(Tensor values,
                       Tensor::Allocate(type_.value_dtype, shape));
  const auto lock = LockToRead();
  rows_->Find(keys, fallback, values);
  return values;
}

absl::Status Table::Insert(const Entries& entries) {
  TFN_RETURN_IF_ERROR(CheckMutable());
  TFN_RETURN_IF_ERROR(CheckEntries(entries));
  const std::scoped_lock lock(mutex_);
  return rows_->Insert(entries);
}

absl::Status Table::Remove(const Tensor& keys) {
  TFN_RETURN_IF_ERROR(CheckMutable());
  TFN_RETURN_IF_ERROR(CheckKeys(keys).status());
  const std::scoped_lock lock(mutex_);
  rows_->Remove(keys);
  return absl::OkStatus();
}

absl::StatusOr<Table::Entries> Table::List() const {
  TFN_RETURN_IF_ERROR(CheckFilled());
  const auto lock = LockToRead();
  return rows_->Copy(rows_->size());
}

absl::StatusOr<Table::Entries> Table::Export() const {
  TFN_ASSIGN_OR_RETURN(Entries entries, List());
  if (type_.kind != Kind::kDense) return entries;
  return ToBuckets(type_, entries);
}

absl::Status Table::Import(const Entries& entries,
                           std::optional<VocabularyFile> source) {
  Entries listed = entries;
  if (type_.kind == Kind::kDense) {
    TFN_ASSIGN_OR_RETURN(listed, FromBuckets(type_, entries));
  }
  TFN_RETURN_IF_ERROR(CheckEntries(listed));
  auto rows = std::make_unique<Rows>(type_);
  TFN_RETURN_IF_ERROR(rows->Insert(listed));
  const std::scoped_lock lock(mutex_);
  if (is_static() && is_filled()) {
    if (rows_->HasSameEntries(*rows)) return absl::OkStatus();
    return FailedPrecondition(
        "the table has been filled before, with other entries");
  }
  rows_.swap(rows);
  if (is_static()) source_ = std::move(source);
  is_filled_ = true;
  return absl::OkStatus();
}

absl::StatusOr<StatefulObject::State> Table::SaveState() {
  TFN_ASSIGN_OR_RETURN(const Entries entries, Export());
  return State{{"-keys", entries.keys}, {"-values", entries.values}};
}

absl::Status Table::RestoreState(const State& state) {
  if (!state.contains("-keys") || !state.contains("-values"))
    return absl::DataLossError(
        "the checkpoint lacks the table's keys or values");
  return Import({state.at("-keys"), state.at("-values")});
}

}  // namespace tfn

// A hash table from tensors to tensors.

#ifndef CORE_OPS_LOOKUP_TABLE_H_
#define CORE_OPS_LOOKUP_TABLE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/tensor/stateful_object.h"
#include "core/threads/mutex.h"

namespace tfn {

class ByteSource;

// Which parts of a text file's lines are a table's keys and values.
struct VocabularyFile {
  static constexpr int64_t kWholeLine = -2;
  static constexpr int64_t kLineNumber = -1;

  std::string path;
  int64_t key_index = kWholeLine;  // One of those two, or a column.
  int64_t value_index = kLineNumber;
  int64_t size = -1;  // How many lines to take; all if it is negative.
  std::string delimiter = "\t";
  int64_t offset = 0;  // Is added to line numbers, and to columns of int32.

  bool operator==(const VocabularyFile&) const = default;
};

// All tensors here are on the host. Thread-safe.
class Table final : public StatefulObject {
 public:
  static constexpr Tag kTag = {"a table", DType::kResource};

  enum class Kind : uint8_t {
    kStatic,  // Is filled once.
    kMutable,
    kDense,  // Mutable, and exported as the buckets that TensorFlow's has.
  };
  struct Type {
    Dims key_shape() const { return empty_key ? empty_key.shape() : Dims(); }

    Kind kind = Kind::kStatic;
    DType key_dtype = DType::kInvalid;
    DType value_dtype = DType::kInvalid;
    Dims value_shape;
    // For kDense.
    Tensor empty_key;
    Tensor deleted_key;
    int64_t initial_buckets = 1 << 17;
    double max_load = 0.8;
  };
  struct Entries {
    Tensor keys;
    Tensor values;
  };

  static absl::StatusOr<Tensor> New(Type type);  // The handle of an empty one.
  ~Table() override;

  const Type& type() const { return type_; }
  bool is_static() const { return type_.kind == Kind::kStatic; }
  bool is_filled() const { return is_filled_; }  // A mutable one always is.
  // The file that a static table was filled from, or null.
  const VocabularyFile* source() const {
    return is_filled() && source_ ? &*source_ : nullptr;
  }

  int64_t size() const;
  // `fallback` is one value, or one for each key.
  absl::StatusOr<Tensor> Find(const Tensor& keys, const Tensor& fallback) const;
  absl::Status Insert(const Entries& entries);
  absl::Status Remove(const Tensor& keys);
  // A row for each key, in an order that only the table's history decides.
  absl::StatusOr<Entries> List() const;

  // These two are in TensorFlow's form: that of List, or for kDense, buckets.
  absl::StatusOr<Entries> Export() const;
  // Replaces the contents. A static table that is filled takes only the same
  // entries again. After an error, nothing has changed.
  absl::Status Import(const Entries& entries,
                      std::optional<VocabularyFile> source = std::nullopt);

  std::string_view state_name() const override {
    return is_static() ? "" : "table";
  }
  absl::StatusOr<State> SaveState() override;
  absl::Status RestoreState(const State& state) override;
  bool has_repeatable_state() const override { return true; }
  // That of a value, if each element of a tensor of keys is one key.
  PartialShape element_shape() const override;

 private:
  class Rows;

  explicit Table(Type type);
  // The shape of `keys` without the axis of one key.
  absl::StatusOr<Dims> CheckKeys(const Tensor& keys) const;
  absl::Status CheckEntries(const Entries& entries) const;
  absl::Status CheckMutable() const;
  absl::Status CheckFilled() const;
  // A static table needs no lock once it is filled.
  std::unique_lock<Mutex> LockToRead() const;

  const Type type_;
  mutable Mutex mutex_;
  std::unique_ptr<Rows> rows_;
  std::optional<VocabularyFile> source_;
  std::atomic<bool> is_filled_;
};

// The entries in `source`, which has the bytes of `file`, for a table of this
// type. Blank lines at its end do not count.
absl::StatusOr<Table::Entries> ReadVocabulary(ByteSource source,
                                              const VocabularyFile& file,
                                              const Table::Type& type);

}  // namespace tfn

#endif  // CORE_OPS_LOOKUP_TABLE_H_

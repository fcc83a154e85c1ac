// Hash tables from tensors to tensors.

#ifndef TRACEFN_LOOKUP_H_
#define TRACEFN_LOOKUP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "tracefn/tensor.h"

namespace tracefn::lookup {

struct KeyValueTensorInitializer {
  Tensor keys;
  Tensor values;
};

// What a key or a value can be, other than a column of its line.
struct TextFileIndex {
  static constexpr int64_t kWholeLine = -2;
  static constexpr int64_t kLineNumber = -1;
};

// An entry for each line of a file. By default, from each line to its number.
struct TextFileInitializer {
  std::string filename;
  DType key_dtype = string;
  int64_t key_index = TextFileIndex::kWholeLine;
  DType value_dtype = int64;
  int64_t value_index = TextFileIndex::kLineNumber;
  std::optional<int64_t> vocab_size = std::nullopt;  // How many lines to take.
  char delimiter = '\t';
  int64_t value_index_offset = 0;  // The number of the first line.
};

using Initializer =
    std::variant<KeyValueTensorInitializer, TextFileInitializer>;

// Copies are the same table, and a function that uses one keeps it alive. Keys
// are int32, int64 or strings. Thread-safe.
class Table {
 public:
  DType key_dtype() const;
  DType value_dtype() const;
  const Tensor& resource_handle() const { return handle_; }

  Tensor lookup(const Operand& keys) const;
  // The number of entries and of buckets for unknown keys, as an int64.
  Tensor size(internal::Here here = internal::Here::current()) const;
  // All keys and their values. A dense table gives its buckets.
  std::pair<Tensor, Tensor> export_entries(
      internal::Here here = internal::Here::current()) const;

 protected:
  Table(Tensor handle, const Operand& default_value, int64_t buckets = 0);

 private:
  Tensor handle_;
  Tensor default_value_;
  int64_t buckets_;
};

// It is filled once, when it is made.
class StaticHashTable : public Table {
 public:
  StaticHashTable(const Initializer& initializer, const Operand& default_value);
};

// Gives int64 ids. A key that it lacks is hashed to one of `num_oov_buckets`
// ids after its own.
class StaticVocabularyTable : public Table {
 public:
  StaticVocabularyTable(const Initializer& initializer,
                        int64_t num_oov_buckets);
};

// Its values have the shape of the default. See train::Checkpoint.
class MutableHashTable : public Table {
 public:
  MutableHashTable(DType key_dtype, DType value_dtype,
                   const Operand& default_value);

  // Of two values for one key, the later counts.
  void insert(const Operand& keys, const Operand& values) const;
  void remove(const Operand& keys) const;

 protected:
  using Table::Table;
};

// Its keys have the shape of `empty_key`, and so may be vectors. That and
// `deleted_key` cannot be used as keys.
class DenseHashTable : public MutableHashTable {
 public:
  DenseHashTable(DType key_dtype, DType value_dtype,
                 const Operand& default_value, const Operand& empty_key,
                 const Operand& deleted_key,
                 int64_t initial_num_buckets = 1 << 17);
};

}  // namespace tracefn::lookup

#endif  // TRACEFN_LOOKUP_H_

#include "core/ops/io/feature_columns.h"

#include <algorithm>
#include <optional>
#include <type_traits>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

int64_t Length(DimsView splits, int64_t row) {
  return splits[row + 1] - splits[row];
}

int64_t Longest(DimsView splits) {
  int64_t longest = 0;
  for (int64_t row = 0; row + 1 < std::ssize(splits); ++row) {
    longest = std::max(longest, Length(splits, row));
  }
  return longest;
}

// Copies the values from `begin` to `end`.
void CopyValues(const FeatureValues& values, int64_t begin, int64_t end,
                Tensor& to, int64_t place) {
  VisitDType<kFeatureDTypes>(values.dtype(), [&]<typename T>() {
    using Held = std::conditional_t<std::is_class_v<T>, std::string_view, T>;
    const Held* const from = values.as<Held>().data();
    std::copy(from + begin, from + end,
              to.mutable_elements<T>().data() + place);
  });
}

// The bytes of the longest string, which a tensor does not count.
int64_t TextBytes(const Tensor& tensor) {
  size_t longest = 0;
  if (tensor.dtype() != DType::kString) return 0;
  for (const std::string& text : tensor.elements<std::string>()) {
    longest = std::max(longest, text.size());
  }
  return static_cast<int64_t>(longest);
}

}  // namespace

Dims ExampleBatch::ShapeWith(DimsView inner) const {
  Dims shape = op_.input(0).shape();
  shape.insert(shape.end(), inner.begin(), inner.end());
  return shape;
}

absl::Status ExampleBatch::Fault(const FeatureColumn& column, int64_t example,
                                 std::string_view problem) const {
  const absl::Span<const std::string> names = op_.strings(1);
  return InvalidArgument(
      "the feature `", absl::Utf8SafeCHexEscape(column.key), "` of example ",
      example < std::ssize(names) ? names[example] : absl::StrCat(example), " ",
      problem);
}

absl::Status ExampleBatch::ReadRow(std::string_view feature, int64_t example,
                                   FeatureColumn& column,
                                   bool& has_list) const {
  const std::optional<DType> found = column.values.Append(feature);
  if (!found) return Fault(column, example, "is damaged");
  has_list = found != DType::kInvalid;
  if (has_list && found != column.values.dtype()) {
    return Fault(column, example,
                 absl::StrCat("holds ", *found, ", but is to be parsed as ",
                              column.values.dtype()));
  }
  column.splits.push_back(column.values.size());
  return absl::OkStatus();
}

absl::Status ExampleBatch::Read(ExampleMap map,
                                absl::Span<FeatureColumn> columns) {
  const bool has_steps = map == ExampleMap::kFeatureLists;
  TFN_RETURN_IF_ERROR(op_.Reserve(size(), std::ssize(columns) * 8));
  absl::flat_hash_map<std::string_view, size_t> slot_of_key(columns.size());
  absl::InlinedVector<size_t, 16> slots;
  for (FeatureColumn& column : columns) {
    slots.push_back(
        slot_of_key.emplace(column.key, slots.size()).first->second);
    column.splits.reserve(size() + 1);
    if (has_steps) column.steps = {0};
  }
  absl::InlinedVector<std::optional<std::string_view>, 16> found;
  for (int64_t example = 0; example < size(); ++example) {
    const std::string& bytes = op_.strings(0)[example];
    found.assign(columns.size(), std::nullopt);
    if (!ForEachEntry(bytes, map,
                      [&](std::string_view key, std::string_view value) {
                        const auto slot = slot_of_key.find(key);
                        if (slot != slot_of_key.end())
                          found[slot->second] = value;
                      })) {
      return InvalidArgument("string ", example,
                             " is no serialized tf.train.Example: it starts "
                             "with \"",
                             absl::CHexEscape(bytes.substr(0, 24)), "\"");
    }
    int64_t read = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      FeatureColumn& column = columns[i];
      const std::string_view value = found[slots[i]].value_or("");
      read += std::ssize(value);
      bool has_list = false;
      absl::Status status;
      const auto read_row = [&](std::string_view feature) {
        status = ReadRow(feature, example, column, has_list);
        return status.ok();
      };
      if (!(has_steps ? ForEachStep(value, read_row) : read_row(value))) {
        return status.ok() ? Fault(column, example, "is damaged") : status;
      }
      if (has_steps) column.steps.push_back(std::ssize(column.splits) - 1);
      column.is_present.push_back(has_steps ? found[slots[i]].has_value()
                                            : has_list);
    }
    TFN_RETURN_IF_ERROR(op_.Reserve(read));
    TFN_RETURN_IF_ERROR(op_.Step(std::ssize(columns) + std::ssize(bytes) / 8));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ExampleBatch::Dense(const FeatureColumn& column,
                                           DimsView shape,
                                           const Tensor& fallback) {
  const bool is_padded = !shape.empty() && shape[0] == kUnknown;
  const int64_t unit = NumElements(shape.subspan(is_padded ? 1 : 0));
  Dims inner(shape.begin(), shape.end());
  if (is_padded) inner[0] = Longest(column.splits) / unit;
  const int64_t width = NumElements(inner);
  int64_t filled = 0;
  for (int64_t example = 0; example < size(); ++example) {
    const int64_t count = Length(column.splits, example);
    filled += width - count;
    if (!is_padded && !column.is_present[example]) {
      if (fallback.num_elements() == unit) continue;
      return Fault(column, example,
                   "is required but could not be found. Give it a "
                   "default_value, or check its name.");
    }
    if (is_padded ? count % unit != 0 : count != unit) {
      return Fault(column, example,
                   absl::StrCat("has ", count, " values, which do not fit its ",
                                "shape ", ShapeText(shape)));
    }
  }
  TFN_ASSIGN_OR_RETURN(
      Tensor dense, Tensor::Allocate(column.values.dtype(), ShapeWith(inner)));
  if (filled == 0) {
    CopyValues(column.values, 0, column.values.size(), dense, 0);
    return dense;
  }
  TFN_RETURN_IF_ERROR(op_.Reserve(filled, TextBytes(fallback)));
  for (int64_t example = 0; example < size(); ++example) {
    TFN_RETURN_IF_ERROR(op_.Step(width));
    const int64_t start = example * width;
    CopyValues(column.values, column.splits[example],
               column.splits[example + 1], dense, start);
    for (int64_t done = Length(column.splits, example); done < width;
         done += fallback.num_elements()) {
      TFN_RETURN_IF_ERROR(CopyElements(fallback, 0, dense, start + done,
                                       fallback.num_elements()));
    }
  }
  return dense;
}

absl::StatusOr<Tensor> ExampleBatch::DenseSteps(const FeatureColumn& column,
                                                DimsView shape,
                                                bool may_be_missing) {
  const int64_t unit = NumElements(shape);
  const Dims& steps = column.steps;
  for (int64_t example = 0; example < size(); ++example) {
    if (!may_be_missing && !column.is_present[example]) {
      return Fault(column, example,
                   "is required but could not be found. Give it "
                   "allow_missing=True, or check its name.");
    }
    for (int64_t row = steps[example]; row < steps[example + 1]; ++row) {
      if (Length(column.splits, row) == unit) continue;
      return Fault(
          column, example,
          absl::StrCat("has ", Length(column.splits, row), " values in step ",
                       row - steps[example], ", which do not fit its shape ",
                       ShapeText(shape)));
    }
  }
  Dims inner(shape.begin(), shape.end());
  inner.insert(inner.begin(), Longest(steps));
  TFN_ASSIGN_OR_RETURN(Tensor dense,
                       Tensor::Zeros(column.values.dtype(), ShapeWith(inner)));
  for (int64_t example = 0; example < size(); ++example) {
    CopyValues(column.values, steps[example] * unit, steps[example + 1] * unit,
               dense, example * inner[0] * unit);
  }
  return dense;
}

absl::StatusOr<Tensor> ExampleBatch::StepCounts(const FeatureColumn& column) {
  TFN_ASSIGN_OR_RETURN(Tensor counts,
                       Tensor::Allocate(DType::kInt64, ShapeWith({})));
  for (int64_t example = 0; example < size(); ++example) {
    counts.mutable_elements<int64_t>()[example] = Length(column.steps, example);
  }
  return counts;
}

absl::StatusOr<Tensor> ExampleBatch::Flat(const FeatureColumn& column) {
  const FeatureValues& values = column.values;
  TFN_ASSIGN_OR_RETURN(Tensor flat,
                       Tensor::Allocate(values.dtype(), {values.size()}));
  CopyValues(values, 0, values.size(), flat, 0);
  return flat;
}

absl::StatusOr<Tensor> ExampleBatch::SparseIndices(
    const FeatureColumn& column) {
  const bool is_batch = op_.input(0).rank() == 1;
  const bool has_steps = !column.steps.empty();
  TFN_ASSIGN_OR_RETURN(
      Tensor indices,
      Tensor::Allocate(DType::kInt64,
                       {column.values.size(), 1 + is_batch + has_steps}));
  int64_t* to = indices.mutable_elements<int64_t>().data();
  for (int64_t example = 0, row = 0; example < size(); ++example) {
    const int64_t steps = has_steps ? Length(column.steps, example) : 1;
    for (int64_t step = 0; step < steps; ++step, ++row) {
      for (int64_t i = 0; i < Length(column.splits, row); ++i) {
        if (is_batch) *to++ = example;
        if (has_steps) *to++ = step;
        *to++ = i;
      }
    }
  }
  return indices;
}

Tensor ExampleBatch::SparseShape(const FeatureColumn& column) const {
  Dims shape = ShapeWith({});
  if (!column.steps.empty()) shape.push_back(Longest(column.steps));
  shape.push_back(Longest(column.splits));
  return Tensor::Vector<int64_t>(shape);
}

}  // namespace tfn

// Datasets that stack elements, or take stacks apart.

#include <string>

#include "core/data/kit.h"

namespace tfn::data {
namespace {

struct Batching {
  int64_t size;
  bool drops_remainder;

  bool Keeps(int64_t count) const {
    return count == size || (count > 0 && !drops_remainder);
  }
  int64_t CardinalityFrom(int64_t n) const {
    return n < 0 ? n : n / size + (Keeps(n % size) ? 1 : 0);
  }
};

absl::StatusOr<Batching> BatchingOf(const HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const int64_t size, CountAt(c, 1, "batch_size", 1));
  TFN_ASSIGN_OR_RETURN(const int64_t drops, c.Int(2));
  return Batching{size, drops != 0};
}

absl::StatusOr<Tensor> AllocateRows(DType dtype, int64_t rows, DimsView row) {
  if (!IsIn(dtype, kData)) {
    return InvalidArgument(
        "cannot batch elements that are datasets. Batch each of them, in "
        "flat_map.");
  }
  Dims shape = {rows};
  shape.insert(shape.end(), row.begin(), row.end());
  return Tensor::Allocate(dtype, shape);
}

// It copies each element as it comes, so that the next can reuse its memory.
// As in TensorFlow, an error takes the place of the unfinished batch.
class BatchIterator final : public Iterator {
 public:
  BatchIterator(const Context& context, const Dataset& input,
                const Batching& batching)
      : input_(input.Iterate(context)),
        batching_(batching),
        most_(input.cardinality() > 0
                  ? std::min(batching.size, input.cardinality())
                  : batching.size) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    while (count_ < batching_.size) {
      absl::StatusOr<bool> found = input_->Next(out);
      if (!found.ok()) {
        if (!IsInterruption(found.status())) Clear();
        return found;
      }
      if (!*found) break;
      if (error_.ok()) error_ = Add(out);
      ++count_;
    }
    const bool is_kept = batching_.Keeps(count_);
    if (is_kept && error_.ok()) error_ = Resize(count_);
    out = std::move(stacks_);
    const absl::Status error = error_;
    Clear();
    return is_kept && !error.ok() ? absl::StatusOr<bool>(error) : is_kept;
  }

  void TransferFields(State& state) override {
    state.Expect("the size of a batch", batching_.size);
    if (count_ > 0 && error_.ok()) state.Fail(Resize(count_));
    if (!error_.ok()) stacks_.clear();
    state.Int(count_, 0, batching_.size);
    state.Error(error_);
    state.Tensors(stacks_);
    if (state.is_restoring() && state.ok()) {
      room_ = count_;
      if (!stacks_.empty() && RowsOf(stacks_).value_or(-1) != count_)
        state.Fail(absl::DataLossError("a saved batch is damaged"));
    }
    input_->Transfer(state);
  }

  void Clear() {
    stacks_.clear();
    error_ = absl::OkStatus();
    count_ = 0;
  }

  absl::Status Add(Element& element) {
    if (count_ == 0) TFN_RETURN_IF_ERROR(Begin(element));
    if (count_ == room_)
      TFN_RETURN_IF_ERROR(Resize(std::min(2 * room_, batching_.size)));
    if (element.size() != stacks_.size())
      return InvalidArgument("cannot batch elements of different structures");
    for (size_t i = 0; i < element.size(); ++i) {
      Tensor& tensor = element[i];
      Tensor& stack = stacks_[i];
      const DimsView row = DimsView(stack.shape()).subspan(1);
      if (tensor.dtype() != stack.dtype() || DimsView(tensor.shape()) != row) {
        return InvalidArgument(
            "cannot batch tensors with different shapes in component ", i,
            ": the first element has ", stack.dtype(), ShapeText(row),
            ", and element ", count_, " has ",
            TensorSpec::Of(tensor).ToString(), ". Use padded_batch.");
      }
      const int64_t size = tensor.num_elements();
      if (tensor.dtype() == DType::kString && tensor.is_unshared()) {
        std::ranges::move(
            tensor.mutable_elements<std::string>(),
            stack.mutable_elements<std::string>().begin() + count_ * size);
      } else {
        TFN_RETURN_IF_ERROR(
            CopyElements(tensor, 0, stack, count_ * size, size));
      }
    }
    return absl::OkStatus();
  }

  // A size may be far more than the input has, so a large batch grows.
  absl::Status Begin(const Element& first) {
    constexpr int64_t kFirstBytes = 64 << 20;
    constexpr int64_t kFirstRows = 4096;
    int64_t bytes = 1;
    for (const Tensor& tensor : first)
      bytes += static_cast<int64_t>(tensor.bytes());
    room_ =
        std::max(room_, std::min({most_, kFirstRows, kFirstBytes / bytes + 1}));
    stacks_.clear();
    for (const Tensor& tensor : first) {
      TFN_ASSIGN_OR_RETURN(stacks_.emplace_back(),
                           AllocateRows(tensor.dtype(), room_, tensor.shape()));
    }
    return absl::OkStatus();
  }

  // After a failure, the stacks are as they were.
  absl::Status Resize(int64_t rows) {
    if (rows == room_) return absl::OkStatus();
    Element resized;
    for (const Tensor& stack : stacks_) {
      const DimsView row = DimsView(stack.shape()).subspan(1);
      TFN_ASSIGN_OR_RETURN(resized.emplace_back(),
                           AllocateRows(stack.dtype(), rows, row));
      TFN_RETURN_IF_ERROR(
          CopyElements(stack, 0, resized.back(), 0, count_ * NumElements(row)));
    }
    stacks_ = std::move(resized);
    room_ = rows;
    return absl::OkStatus();
  }

  const IteratorPtr input_;
  const Batching& batching_;
  const int64_t most_;
  Element stacks_;
  int64_t room_ = 0;   // The rows that each of the stacks has.
  int64_t count_ = 0;  // The elements that have been read for them.
  absl::Status error_;
};

// For one tensor of the elements.
struct Padding {
  Dims shape;  // With kUnknown for the largest size in the batch.
  Tensor value;
};

// Copies `from` into the corner at `to_start` of a block with `strides`.
absl::Status CopyIntoCorner(const Tensor& from, Tensor& to, int64_t to_start,
                            DimsView strides) {
  const int64_t line = from.rank() == 0 ? 1 : from.shape().back();
  for (int64_t start = 0; start < from.num_elements(); start += line) {
    int64_t place = to_start;
    for (int64_t axis = from.rank() - 1, rest = start / line; axis-- > 0;) {
      place += rest % from.shape()[axis] * strides[axis];
      rest /= from.shape()[axis];
    }
    TFN_RETURN_IF_ERROR(CopyElements(from, start, to, place, line));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> StackPadded(const std::vector<Element>& elements,
                                   size_t i, const Padding& padding) {
  Dims shape = padding.shape;
  for (const Element& element : elements) {
    const Tensor& tensor = element[i];
    bool fits = tensor.dtype() == padding.value.dtype() &&
                tensor.rank() == std::ssize(shape);
    for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
      shape[axis] = std::max(shape[axis], tensor.shape()[axis]);
      fits =
          padding.shape[axis] == kUnknown || padding.shape[axis] == shape[axis];
    }
    if (fits) continue;
    return absl::Status(
        tensor.rank() == std::ssize(shape) ? absl::StatusCode::kDataLoss
                                           : absl::StatusCode::kInvalidArgument,
        absl::StrCat("cannot pad ", TensorSpec::Of(tensor).ToString(), " to ",
                     padding.value.dtype(), ShapeText(padding.shape),
                     " in component ", i));
  }
  TFN_ASSIGN_OR_RETURN(Tensor stack, AllocateRows(padding.value.dtype(),
                                                  std::ssize(elements), shape));
  const int64_t all = stack.num_elements();
  if (all == 0) return stack;
  TFN_RETURN_IF_ERROR(CopyElements(padding.value, 0, stack, 0, 1));
  for (int64_t done = 1; done < all; done *= 2) {
    TFN_RETURN_IF_ERROR(
        CopyElements(stack, 0, stack, done, std::min(done, all - done)));
  }
  const Dims strides = StridesOf(shape);
  for (int64_t start = 0; const Element& element : elements) {
    TFN_RETURN_IF_ERROR(CopyIntoCorner(element[i], stack, start, strides));
    start += NumElements(shape);
  }
  return stack;
}

class PaddedBatchIterator final : public Iterator {
 public:
  PaddedBatchIterator(const Context& context, const Dataset& input,
                      const Batching& batching,
                      const std::vector<Padding>& paddings)
      : input_(input.Iterate(context)),
        batching_(batching),
        paddings_(paddings) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    while (std::ssize(elements_) < batching_.size) {
      absl::StatusOr<bool> found = input_->Next(out);
      if (!found.ok()) {
        if (!IsInterruption(found.status())) elements_.clear();
        return found;
      }
      if (!*found) break;
      elements_.push_back(std::exchange(out, {}));
    }
    const std::vector<Element> elements = std::exchange(elements_, {});
    if (!batching_.Keeps(std::ssize(elements))) return false;
    for (const Element& element : elements) {
      if (element.size() == paddings_.size()) continue;
      return InvalidArgument("an element has ", element.size(),
                             " tensors, but there are ", paddings_.size(),
                             " padded shapes");
    }
    out.clear();
    for (size_t i = 0; i < paddings_.size(); ++i) {
      TFN_ASSIGN_OR_RETURN(out.emplace_back(),
                           StackPadded(elements, i, paddings_[i]));
    }
    return true;
  }
  void TransferFields(State& state) override {
    state.Expect("the size of a batch", batching_.size);
    state.Elements(elements_);
    input_->Transfer(state);
  }

  const IteratorPtr input_;
  const Batching& batching_;
  const std::vector<Padding>& paddings_;
  std::vector<Element> elements_;
};

absl::StatusOr<Recipe> MakePaddedBatch(HostContext& c) {
  constexpr int kFirstShape = 3;
  TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
  TFN_ASSIGN_OR_RETURN(const Batching batching, BatchingOf(c));
  const int count = (c.num_inputs() - kFirstShape) / 2;
  std::vector<Padding> paddings;
  for (int i = kFirstShape; i < kFirstShape + count; ++i) {
    TFN_ASSIGN_OR_RETURN(const Tensor sizes, c.OnHost(i));
    TFN_ASSIGN_OR_RETURN(const Tensor value, c.OnHost(i + count));
    const Dims shape = IntsOf(sizes);
    if (sizes.rank() != 1 ||
        std::ranges::any_of(shape, [](int64_t n) { return n < kUnknown; })) {
      return InvalidArgument(
          "a padded shape must be a vector of sizes or -1, but is ",
          FormatElements(sizes));
    }
    if (value.rank() != 0) {
      return InvalidArgument("a padding value must be a scalar, but has shape ",
                             ShapeText(value.shape()));
    }
    paddings.push_back({shape, value});
  }
  return RecipeOf<PaddedBatchIterator>(
      batching.CardinalityFrom(input.cardinality()), input, batching,
      std::move(paddings));
}

class UnbatchIterator final : public Iterator {
 public:
  UnbatchIterator(const Context& context, const Dataset& input)
      : input_(input.Iterate(context)) {}

 private:
  // Rows are copied, or each one in a buffer would keep its whole batch.
  absl::StatusOr<bool> Produce(Element& out) override {
    while (next_ == rows_) {
      TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(out));
      if (!found) return false;
      TFN_ASSIGN_OR_RETURN(rows_, RowsOf(out));
      batch_ = std::exchange(out, {});
      next_ = 0;
    }
    TFN_RETURN_IF_ERROR(TakeRow(batch_, next_++, false, out));
    return true;
  }
  void TransferFields(State& state) override {
    state.Tensors(batch_);
    if (state.is_restoring() && state.ok()) rows_ = RowsOf(batch_).value_or(0);
    state.Int(next_, 0, rows_);
    input_->Transfer(state);
  }

  const IteratorPtr input_;
  Element batch_;
  int64_t rows_ = 0;
  int64_t next_ = 0;
};

const Registration kRegistration([] {
  DefineDataset(
      {.name = "BatchDataset",
       .signature = "input_dataset: variant, batch_size: int64, "
                    "drop_remainder: bool -> handle: variant"},
      [](HostContext& c) -> absl::StatusOr<Recipe> {
        TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
        TFN_ASSIGN_OR_RETURN(const Batching batching, BatchingOf(c));
        return RecipeOf<BatchIterator>(
            batching.CardinalityFrom(input.cardinality()), input, batching);
      });
  DefineDataset({.name = "PaddedBatchDataset",
                 .signature = "input_dataset: variant, batch_size: int64, "
                              "drop_remainder: bool, padded_shapes: *Tshapes, "
                              "padding_values: *T -> handle: variant",
                 .types = {{"Tshapes", kIndices}}},
                MakePaddedBatch);
  DefineDataset({.name = "UnbatchDataset",
                 .signature = "input_dataset: variant -> handle: variant",
                 .attrs = {{"rows", kUnknown}}},
                [](HostContext& c) -> absl::StatusOr<Recipe> {
                  TFN_ASSIGN_OR_RETURN(const Dataset input,
                                       Dataset::Of(c.input(0)));
                  const int64_t n = input.cardinality();
                  const int64_t rows = c.attr<int64_t>("rows");
                  return RecipeOf<UnbatchIterator>(rows >= 0 ? Times(n, rows)
                                                   : n == kInfiniteCardinality
                                                       ? n
                                                       : kUnknownCardinality,
                                                   input);
                });
});

}  // namespace
}  // namespace tfn::data

// Datasets of tensors, of numbers and of what the user's code generates.

#include "core/data/builders.h"
#include "core/data/function.h"
#include "core/data/kit.h"
#include "core/threads/cancel.h"

namespace tfn::data {
namespace {

class SliceIterator final : public Iterator {
 public:
  SliceIterator(const Context&, const Element& tensors)
      : tensors_(tensors), rows_(tensors[0].shape()[0]) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    if (next_ == rows_) return false;
    TFN_RETURN_IF_ERROR(TakeRow(tensors_, next_++, true, out));
    return true;
  }
  void TransferFields(State& state) override {
    state.Expect("the number of tensors", std::ssize(tensors_));
    for (const Tensor& tensor : tensors_)
      state.Expect("a tensor to slice", TensorSpec::Of(tensor).ToString());
    state.Int(next_, 0, rows_);
  }

  const Element& tensors_;
  const int64_t rows_;
  int64_t next_ = 0;
};

struct Steps {
  int64_t start;
  int64_t step;
  int64_t count;
  DType dtype;
};

class RangeIterator final : public Iterator {
 public:
  RangeIterator(const Context&, const Steps& steps) : steps_(steps) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    if (next_ == steps_.count) return false;
    // The product alone may overflow.
    const auto value = static_cast<int64_t>(
        steps_.start + static_cast<uint64_t>(steps_.step) * next_++);
    out.push_back(steps_.dtype == DType::kInt64
                      ? Tensor::Scalar(value)
                      : TensorOfInts(steps_.dtype, {}, {value}));
    return true;
  }
  void TransferFields(State& state) override {
    state.Expect("the range",
                 absl::StrCat(steps_.count, " of ", steps_.dtype, " from ",
                              steps_.start, " by ", steps_.step));
    state.Int(next_, 0, steps_.count);
  }

  const Steps& steps_;
  int64_t next_ = 0;
};

absl::StatusOr<Recipe> MakeRange(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const int64_t start, c.Int(0));
  TFN_ASSIGN_OR_RETURN(const int64_t stop, c.Int(1));
  TFN_ASSIGN_OR_RETURN(const int64_t step, c.Int(2));
  if (step == 0) return InvalidArgument("`step` must not be 0");
  const __int128 span = (__int128{stop} - start) * (step > 0 ? 1 : -1);
  const __int128 stride = step > 0 ? step : -__int128{step};
  const auto count = static_cast<int64_t>(
      std::clamp<__int128>((span + stride - 1) / stride, 0, kMaxCount));
  // A range that runs to the last integer is a counter.
  const bool is_endless =
      count > 0 && (stop == kMaxCount || stop == ~kMaxCount);
  return RecipeOf<RangeIterator>(
      is_endless ? kInfiniteCardinality : count,
      Steps{start, step, count, c.attr<DType>("dtype")});
}

absl::StatusOr<Recipe> MakeList(HostContext& c) {
  const int64_t count = c.attr<int64_t>("count");
  if (count < 0 ||
      (count == 0 ? c.num_inputs() : c.num_inputs() % count) != 0) {
    return InvalidArgument("cannot make ", count, " elements of ",
                           c.num_inputs(), " tensors");
  }
  std::vector<Element> elements(count);
  for (int i = 0; i < count; ++i) {
    const auto width = static_cast<int>(c.num_inputs() / count);
    TFN_ASSIGN_OR_RETURN(elements[i], TensorsFrom(c, i * width, width));
  }
  return Recipe::OfElements(std::move(elements));
}

struct GeneratorSource final : Tensor::Object {
  static constexpr Tag kTag = {"a generator", DType::kVariant};

  GeneratorSource(GeneratorFactory start, std::vector<TensorSpec> specs)
      : Object(kTag), start(std::move(start)), specs(std::move(specs)) {}

  const GeneratorFactory start;
  const std::vector<TensorSpec> specs;
};

class GeneratorIterator final : public Iterator {
 public:
  GeneratorIterator(const Context&, const Tensor& source,
                    const Element& arguments)
      : source_(source.object<GeneratorSource>()), arguments_(arguments) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    TFN_RETURN_IF_ERROR(CheckCancel());
    const UnrecordedScope unrecorded;
    if (!std::exchange(has_started_, true)) {
      TFN_ASSIGN_OR_RETURN(generator_, source_.start(arguments_));
    }
    if (generator_ == nullptr) return false;
    TFN_ASSIGN_OR_RETURN(const bool found, generator_(out));
    if (!found) {
      generator_ = nullptr;
      return false;
    }
    for (Tensor& tensor : out) {
      TFN_ASSIGN_OR_RETURN(tensor, tensor.In(nullptr));
    }
    TFN_RETURN_IF_ERROR(
        CheckElement(out, source_.specs, "what the generator gave"));
    return true;
  }
  void TransferFields(State& state) override {
    state.Fail(FailedPrecondition(
        "its dataset has a generator, whose state is out of reach. Use range "
        "and a map that calls your code."));
  }

  const GeneratorSource& source_;
  const Element& arguments_;
  Generator generator_;
  bool has_started_ = false;
};

const Registration kRegistration([] {
  DefineDataset({.name = "ListDataset",
                 .signature = "tensors: *T -> handle: variant",
                 .types = {{"T", kData | SetOf(DType::kVariant)}},
                 .attrs = {{"count", 1}}},
                MakeList);
  DefineDataset({.name = "TensorSliceDataset",
                 .signature = "components: *T -> handle: variant"},
                [](HostContext& c) -> absl::StatusOr<Recipe> {
                  TFN_ASSIGN_OR_RETURN(Element tensors,
                                       TensorsFrom(c, 0, c.num_inputs()));
                  TFN_ASSIGN_OR_RETURN(const int64_t rows, RowsOf(tensors));
                  return RecipeOf<SliceIterator>(rows, std::move(tensors));
                });
  DefineDataset(
      {.name = "RangeDataset",
       .signature = "start: int64, stop: int64, step: int64 -> handle: variant",
       .attrs = {{"dtype", DType::kInt64}},
       .infer =
           [](InferContext& c) {
             const DType dtype = c.attr<DType>("dtype");
             return IsIn(dtype, kNumbers)
                        ? absl::OkStatus()
                        : TypeError("a range cannot have the dtype ", dtype);
           }},
      MakeRange);
  DefineDataset(
      {.name = "GeneratorDataset",
       .signature = "source: variant, arguments: *T -> handle: variant"},
      [](HostContext& c) -> absl::StatusOr<Recipe> {
        TFN_RETURN_IF_ERROR(
            c.input(0).checked_object<GeneratorSource>().status());
        TFN_ASSIGN_OR_RETURN(Element arguments,
                             TensorsFrom(c, 1, c.num_inputs() - 1));
        return RecipeOf<GeneratorIterator>(kUnknownCardinality, c.input(0),
                                           std::move(arguments));
      });
});

}  // namespace

Value GeneratorDataset(GeneratorFactory start, ValueSpan arguments,
                       std::vector<TensorSpec> specs) {
  Values inputs = {Tensor::Holding(
      std::make_unique<GeneratorSource>(std::move(start), std::move(specs)))};
  inputs.insert(inputs.end(), arguments.begin(), arguments.end());
  return Apply("GeneratorDataset", inputs);
}

}  // namespace tfn::data

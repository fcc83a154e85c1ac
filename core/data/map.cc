// Datasets that apply a function to each element, and prefetching.

#include "core/data/background.h"
#include "core/data/function.h"
#include "core/data/kit.h"
#include "core/runtime/devices.h"

namespace tfn::data {
namespace {

class CallingIterator : public Iterator {
 protected:
  CallingIterator(const Context& context, const Dataset& input,
                  const ElementFunctionPtr& function)
      : input_(input.Iterate(context)),
        function_(*function),
        roots_(context.roots) {}

  absl::Status Call(const Element& arguments, Element& results) {
    return function_.Call(arguments, roots_, index_++, results);
  }
  void TransferFields(State& state) override {
    state.Int(index_);
    input_->Transfer(state);
  }

  const IteratorPtr input_;

 private:
  const ElementFunction& function_;
  const DrawRoots roots_;
  int64_t index_ = 0;
};

class MapIterator final : public CallingIterator {
 public:
  MapIterator(const Context& context, const Dataset& input,
              const ElementFunctionPtr& function)
      : CallingIterator(context, input, function) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    Element element;
    TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(element));
    if (found) TFN_RETURN_IF_ERROR(Call(element, out));
    return found;
  }
};

class FilterIterator final : public CallingIterator {
 public:
  FilterIterator(const Context& context, const Dataset& input,
                 const ElementFunctionPtr& predicate, bool ends_at_false)
      : CallingIterator(context, input, predicate),
        ends_at_false_(ends_at_false) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    static const TensorSpec* const kFlag =
        new TensorSpec{DType::kBool, PartialShape::Scalar()};
    while (true) {
      TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(out));
      if (!found) return false;
      Element holds;
      TFN_RETURN_IF_ERROR(Call(out, holds));
      TFN_RETURN_IF_ERROR(
          CheckElement(holds, {kFlag, 1}, "what the predicate gave"));
      if (holds[0].elements<bool>()[0]) return true;
      if (ends_at_false_) return false;
    }
  }

  const bool ends_at_false_;
};

class ScanIterator final : public CallingIterator {
 public:
  ScanIterator(const Context& context, const Dataset& input,
               const ElementFunctionPtr& function, Element initial)
      : CallingIterator(context, input, function),
        width_(initial.size()),
        carried_(std::move(initial)) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    Element arguments;
    TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(arguments));
    if (!found) return false;
    arguments.insert(arguments.begin(), carried_.begin(), carried_.end());
    TFN_RETURN_IF_ERROR(Call(arguments, out));
    carried_.assign(out.begin(), out.begin() + width_);
    out.erase(out.begin(), out.begin() + width_);
    return true;
  }
  void TransferFields(State& state) override {
    state.Tensors(carried_);
    CallingIterator::TransferFields(state);
  }

  const size_t width_;
  Element carried_;
};

Recipe InBackground(const Dataset& input, Background::Options options) {
  return {.iterate =
              [input, options = std::move(options)](const Context& context) {
                Background::Options own = options;
                own.roots = context.roots;
                return std::make_unique<Background>(input.Iterate(context),
                                                    std::move(own));
              },
          .cardinality = input.cardinality()};
}

absl::StatusOr<Recipe> MakeParallelMap(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
  TFN_ASSIGN_OR_RETURN(const int64_t calls,
                       CountAt(c, 1, "num_parallel_calls", 1, kAutotune));
  TFN_ASSIGN_OR_RETURN(const ElementFunctionPtr f, ElementFunction::Of(c, 2));
  TFN_ASSIGN_OR_RETURN(const int64_t cores, ThreadCount());
  // More threads than cores help only a function that waits.
  const bool may_wait = f->graph().Contains(OpKind::kHostCode) ||
                        f->graph().Contains(OpKind::kFile);
  const int64_t threads = std::min(calls == kAutotune ? cores : calls,
                                   may_wait ? Background::kMaxThreads : cores);
  return InBackground(input,
                      {.ahead = calls == kAutotune ? kAutotune : 2 * threads,
                       .threads = f->must_keep_order() ? 1 : threads,
                       .calls_host = CallsHost(c),
                       .function = f});
}

absl::StatusOr<Recipe> MakePrefetch(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
  TFN_ASSIGN_OR_RETURN(const int64_t size,
                       CountAt(c, 1, "buffer_size", 0, kAutotune));
  if (size == 0) {
    return Recipe{
        .iterate =
            [input](const Context& context) { return input.Iterate(context); },
        .cardinality = input.cardinality()};
  }
  return InBackground(input, {.ahead = size, .calls_host = CallsHost(c)});
}

absl::StatusOr<Recipe> MakeScan(HostContext& c) {
  const int64_t width = c.attr<int64_t>("state_size");
  if (width < 0 || width >= c.num_inputs() ||
      width > std::ssize(c.attr<GraphPtr>("f")->outputs())) {
    return InvalidArgument("the function must give a state of ", width,
                           " tensors");
  }
  const auto count = static_cast<int>(width);
  TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
  TFN_ASSIGN_OR_RETURN(Element initial, TensorsFrom(c, 1, count));
  TFN_ASSIGN_OR_RETURN(const ElementFunctionPtr f,
                       ElementFunction::Of(c, 1 + count));
  return RecipeOf<ScanIterator>(input.cardinality(), input, f,
                                std::move(initial));
}

const Registration kRegistration([] {
  constexpr std::string_view kCalling =
      "input_dataset: variant, other_arguments: *Targuments -> handle: variant";
  const AttrDef function = {"f", AttrKind::kGraph};
  DefineDataset(
      {.name = "MapDataset", .signature = kCalling, .attrs = {function}},
      [](HostContext& c) -> absl::StatusOr<Recipe> {
        TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
        TFN_ASSIGN_OR_RETURN(const auto f, ElementFunction::Of(c, 1));
        return RecipeOf<MapIterator>(input.cardinality(), input, f);
      });
  for (const bool ends : {false, true}) {
    DefineDataset(
        {.name = ends ? "TakeWhileDataset" : "FilterDataset",
         .signature = kCalling,
         .attrs = {function}},
        [ends](HostContext& c) -> absl::StatusOr<Recipe> {
          TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
          TFN_ASSIGN_OR_RETURN(const auto f, ElementFunction::Of(c, 1));
          return RecipeOf<FilterIterator>(kUnknownCardinality, input, f, ends);
        });
  }
  DefineDataset({.name = "ScanDataset",
                 .signature = kCalling,
                 .attrs = {function, {"state_size", AttrKind::kInt}}},
                MakeScan);
  DefineDataset(
      {.name = "ParallelMapDataset",
       .signature = "input_dataset: variant, num_parallel_calls: int64, "
                    "other_arguments: *Targuments -> handle: variant",
       .attrs = {function}},
      MakeParallelMap);
  DefineDataset(
      {.name = "PrefetchDataset",
       .signature =
           "input_dataset: variant, buffer_size: int64 -> handle: variant"},
      MakePrefetch);
});

}  // namespace
}  // namespace tfn::data

#include "tracefn/data.h"

#include "core/data/builders.h"
#include "core/data/iterator_handle.h"
#include "core/ops/state/effects.h"
#include "core/tensor/elements.h"
#include "frontends/cpp/data_bridge.h"

namespace tracefn::data {
namespace {

namespace core = tfn::data;
using internal::Bridge;
using internal::Components;
using internal::DataBridge;
using internal::FromCore;
using internal::Take;
using internal::Throw;
using internal::ToCore;
using Specs = std::vector<tfn::TensorSpec>;

// The line of the user's call, for the ops that are applied while it lives.
struct At {
  explicit At(internal::Here here) : origin(ToCore(here)) {}
  explicit At(const Operand& operand) : At(Bridge::HereOf(operand)) {}

  const tfn::OriginScope origin;
};

const tfn::Value& HandleOf(const Dataset& dataset) {
  return DataBridge::HandleOf(dataset);
}

Dataset Wrap(tfn::Value handle, Components specs) {
  return DataBridge::Wrap(std::move(handle), std::move(specs));
}

// A dataset with the elements' specs of `like`.
Dataset Like(const Dataset& like, tfn::Value handle) {
  return Wrap(std::move(handle), DataBridge::SpecsOf(like));
}

Components Scalars(tfn::DType dtype) {
  return {{{dtype, tfn::PartialShape::Scalar()}}};
}

tfn::Value ValueOrNull(const Operand& x) {
  return Bridge::IsNone(x) ? tfn::Value() : Bridge::ToValue(x);
}

tfn::Value Flag(bool flag) { return tfn::Constant(tfn::Tensor::Scalar(flag)); }

tfn::Values ValuesOf(const Operands& operands) {
  tfn::Values values;
  for (const Operand& x : Bridge::ListOf(operands))
    values.push_back(Bridge::ToValue(x));
  return values;
}

Specs SpecsOf(tfn::ValueSpan values) {
  Specs specs;
  for (const tfn::Value& value : values) specs.push_back(value.spec());
  return specs;
}

// Takes the first axis off each, and returns its size if that is known.
int64_t RemoveRows(Specs& specs) {
  int64_t rows = tfn::kUnknown;
  for (tfn::TensorSpec& spec : specs) {
    if (spec.is_handle() || spec.shape.rank() == 0) {
      Throw(tfn::ValueError("a tensor to slice needs a first axis, but is ",
                            spec.ToString()));
    }
    if (!spec.shape.has_rank()) continue;
    rows = std::max(rows, spec.shape.dim(0));
    spec.shape = tfn::PartialShape(tfn::DimsView(spec.shape.dims()).subspan(1));
  }
  return rows;
}

Components Batched(Specs specs, const tfn::Value& size, bool drop_remainder) {
  const tfn::Tensor known =
      drop_remainder ? size.static_value() : tfn::Tensor();
  const bool is_known =
      known && known.rank() == 0 && tfn::IsInteger(known.dtype());
  for (tfn::TensorSpec& spec : specs) {
    if (spec.is_handle())
      Throw(tfn::TypeError(
          "cannot batch windows. Batch each of them, in flat_map."));
    if (!spec.shape.has_rank()) continue;
    tfn::Dims dims = spec.shape.dims();
    dims.insert(dims.begin(), is_known ? tfn::IntAt(known, 0) : tfn::kUnknown);
    spec.shape = std::move(dims);
  }
  return {std::move(specs)};
}

// What covers the elements of both.
Components Union(Components a, const Components& b) {
  if (!std::ranges::equal(a.specs, b.specs, {}, &tfn::TensorSpec::dtype,
                          &tfn::TensorSpec::dtype)) {
    Throw(tfn::TypeError(
        "the elements of the datasets must have the same dtypes"));
  }
  for (size_t i = 0; i < a.specs.size(); ++i) {
    a.specs[i].shape = a.specs[i].shape.Union(b.specs[i].shape);
    if (a.nested[i] == nullptr) continue;
    a.nested[i] =
        std::make_shared<const Components>(Union(*a.nested[i], *b.nested[i]));
  }
  return a;
}

Components UnionOf(const std::vector<Dataset>& datasets) {
  if (datasets.empty()) Throw(tfn::ValueError("there is no dataset"));
  Components all = DataBridge::SpecsOf(datasets[0]);
  for (const Dataset& each : datasets)
    all = Union(std::move(all), DataBridge::SpecsOf(each));
  return all;
}

tfn::Values HandlesOf(const std::vector<Dataset>& datasets) {
  tfn::Values handles;
  for (const Dataset& each : datasets) handles.push_back(HandleOf(each));
  return handles;
}

// Traces `f`, and sets `results` to the specs of what it gives.
tfn::Closure Traced(std::string name, const Specs& specs,
                    const internal::Step& f, Specs& results) {
  tfn::Trace trace(std::move(name));
  tfn::Values arguments;
  for (const tfn::TensorSpec& spec : specs)
    arguments.push_back(trace.AddArgument(spec));
  const tfn::Trace::Scope scope(&trace);
  const tfn::Values given = ToCore(f(FromCore(arguments)));
  results = SpecsOf(given);
  return Take(trace.Finish(given));
}

Components OfTensors(Specs specs) {
  if (std::ranges::any_of(specs, &tfn::TensorSpec::is_handle))
    Throw(tfn::TypeError("the function must return only tensors"));
  return {std::move(specs)};
}

Dataset OfStrings(const Tensor& handle) {
  return Wrap(Bridge::ValueOf(handle), Scalars(tfn::DType::kString));
}

}  // namespace

std::optional<Element> Iterator::next() const {
  if (tfn::Trace::Current() != nullptr) {
    Throw(tfn::FailedPrecondition(
        "while a function is traced, the end of a dataset is not known. Use "
        "has_next and get_next, or reduce."));
  }
  const tfn::Tensor handle = Take(Bridge::ValueOf(handle_).ToHost());
  core::Element tensors;
  if (!Take(handle.object<core::IteratorHandle>().Next(tensors))) return none;
  Element element;
  element.reserve(tensors.size());
  for (tfn::Tensor& tensor : tensors) {
    tensor.MakeDistinct();
    element.push_back(Bridge::Wrap(std::move(tensor)));
  }
  return element;
}

Tensor Iterator::has_next() const {
  return Bridge::Wrap(core::IteratorHasNext(Bridge::ValueOf(handle_)));
}

Element Iterator::get_next() const {
  return FromCore(
      Take(core::IteratorGetNext(Bridge::ValueOf(handle_), specs_->specs)));
}

Dataset Dataset::from_tensors(const Operands& tensors) {
  const At at(Bridge::HereOf(tensors));
  const tfn::Values values = ValuesOf(tensors);
  return Wrap(core::ListDataset(values), OfTensors(SpecsOf(values)));
}

Dataset Dataset::from_tensor_slices(const Operands& tensors) {
  const At at(Bridge::HereOf(tensors));
  const tfn::Values values = ValuesOf(tensors);
  Specs specs = SpecsOf(values);
  RemoveRows(specs);
  return Wrap(core::TensorSliceDataset(values), {std::move(specs)});
}

Dataset Dataset::range(const Operand& stop) { return range(0, stop); }

Dataset Dataset::range(const Operand& start, const Operand& stop,
                       const Operand& step, DType dtype) {
  const At at(stop);
  return Wrap(core::RangeDataset(Bridge::ToValue(start), Bridge::ToValue(stop),
                                 Bridge::ToValue(step), ToCore(dtype)),
              Scalars(ToCore(dtype)));
}

Dataset Dataset::random(const Operand& seed, bool rerandomize_each_iteration,
                        Here here) {
  const At at(here);
  return Wrap(
      core::RandomDataset(ValueOrNull(seed), rerandomize_each_iteration),
      Scalars(tfn::DType::kInt64));
}

Dataset Dataset::from_generator(std::function<Generator()> start,
                                const std::vector<TensorSpec>& specs,
                                Here here) {
  const At at(here);
  const auto for_core = [](Generator generator) -> core::Generator {
    return [generator = std::move(generator)](core::Element& out) {
      return internal::Guarded<absl::StatusOr<bool>>([&] {
        std::optional<Element> element = generator();
        if (!element) return false;
        for (const tfn::Value& value : ToCore(*std::move(element)))
          out.push_back(Take(value.ToHost()));
        return true;
      });
    };
  };
  const auto factory = [start = std::move(start),
                        for_core](auto /*arguments*/) {
    return internal::Guarded<absl::StatusOr<core::Generator>>(
        [&] { return for_core(start()); });
  };
  return Wrap(core::GeneratorDataset(factory, {}, ToCore(specs)),
              OfTensors(ToCore(specs)));
}

Dataset Dataset::list_files(const Operand& pattern, bool shuffle,
                            const Operand& seed) {
  const At at(pattern);
  const tfn::Value patterns = Bridge::ToValue(pattern);
  const tfn::Value files = tfn::Apply("MatchingFiles", {patterns});
  const tfn::Value count = tfn::Size(files);
  internal::Check(
      tfn::Assert(tfn::Apply("Greater", {count, tfn::IntConstant(0)}),
                  {tfn::Constant(tfn::Tensor::Scalar<std::string>(
                       "No files matched pattern:")),
                   patterns})
          .status());
  const Dataset all =
      OfStrings(Bridge::Wrap(core::TensorSliceDataset({files})));
  return shuffle ? all.shuffle(Bridge::Wrap(count), seed) : all;
}

Dataset Dataset::zip(const std::vector<Dataset>& datasets, Here here) {
  const At at(here);
  Components all;
  for (const Dataset& each : datasets) {
    std::ranges::copy(each.specs_->specs, std::back_inserter(all.specs));
    std::ranges::copy(each.specs_->nested, std::back_inserter(all.nested));
  }
  return Wrap(core::ZipDataset(HandlesOf(datasets)), std::move(all));
}

Dataset Dataset::sample_from_datasets(const std::vector<Dataset>& datasets,
                                      const Operand& weights,
                                      const Operand& seed,
                                      bool stop_on_empty_dataset,
                                      bool rerandomize_each_iteration,
                                      Here here) {
  const At at(here);
  return Wrap(core::SampleFromDatasets(
                  HandlesOf(datasets), ValueOrNull(weights), ValueOrNull(seed),
                  stop_on_empty_dataset, rerandomize_each_iteration),
              UnionOf(datasets));
}

Dataset Dataset::choose_from_datasets(const std::vector<Dataset>& datasets,
                                      const Dataset& choices,
                                      bool stop_on_empty_dataset, Here here) {
  const At at(here);
  return Wrap(core::ChooseFromDatasets(HandlesOf(datasets), HandleOf(choices),
                                       stop_on_empty_dataset),
              UnionOf(datasets));
}

void Dataset::CheckParameters(size_t count, size_t tensors) {
  if (count == tensors) return;
  Throw(tfn::TypeError("the function has ", count, " parameters for ", tensors,
                       " tensors"));
}

Dataset Dataset::Window(const Tensor& handle, size_t i) const {
  if (i >= specs_->nested.size() || specs_->nested[i] == nullptr)
    Throw(
        tfn::TypeError("the function takes a Dataset where there is a Tensor"));
  return {handle, specs_->nested[i]};
}

Dataset Dataset::Map(const internal::Step& f, const Operand& calls,
                     Here here) const {
  const At at(here);
  Specs results;
  const tfn::Closure closure = Traced("map", specs_->specs, f, results);
  return Wrap(core::MapDataset(HandleOf(*this), closure, ValueOrNull(calls)),
              OfTensors(std::move(results)));
}

Dataset Dataset::Filter(const internal::Step& f, bool ends, Here here) const {
  const At at(here);
  Specs results;
  const tfn::Closure closure = Traced("predicate", specs_->specs, f, results);
  if (results.size() != 1 || results[0].dtype != tfn::DType::kBool ||
      !results[0].shape.Covers(tfn::DimsView())) {
    Throw(tfn::TypeError("a predicate must return a bool scalar"));
  }
  return Like(*this, (ends ? core::TakeWhileDataset : core::FilterDataset)(
                         HandleOf(*this), closure));
}

Dataset Dataset::Interleave(const std::function<Dataset(Element)>& f,
                            const Operand& cycle_length,
                            const Operand& block_length, const Operand& calls,
                            Here here) const {
  const At at(here);
  Components inner;
  Specs results;
  const auto make = [&](Element element) {
    const Dataset dataset = f(std::move(element));
    inner = *dataset.specs_;
    return Element{dataset.handle_};
  };
  const tfn::Closure closure =
      Traced("make_dataset", specs_->specs, make, results);
  return Wrap(core::InterleaveDataset(
                  HandleOf(*this), closure, Bridge::ToValue(cycle_length),
                  Bridge::ToValue(block_length), ValueOrNull(calls)),
              std::move(inner));
}

Dataset Dataset::Scan(const Operand& initial, const internal::Step& f) const {
  const At at(initial);
  const tfn::Value state = Bridge::ToValue(initial);
  Specs specs = specs_->specs;
  specs.insert(specs.begin(), state.spec());
  // As in a loop, the state's shape widens as far as it has to.
  while (true) {
    Specs results;
    const tfn::Closure closure = Traced("scan", specs, f, results);
    if (results.empty() || results[0].dtype != state.dtype())
      Throw(tfn::TypeError("the function must first return a state of ",
                           state.dtype()));
    if (specs[0].shape.Covers(results[0].shape)) {
      results.erase(results.begin());
      return Wrap(core::ScanDataset(HandleOf(*this), {state}, closure),
                  OfTensors(std::move(results)));
    }
    specs[0].shape = specs[0].shape.Union(results[0].shape);
  }
}

Element Dataset::Reduce(Element initial, const internal::FoldStep& f,
                        Here here) const {
  const At at(here);
  const auto step = [&](tfn::ValueSpan state, tfn::ValueSpan element) {
    return internal::Guarded<absl::StatusOr<tfn::Values>>(
        [&] { return ToCore(f(FromCore(state), FromCore(element))); });
  };
  return FromCore(Take(core::ReduceDataset(HandleOf(*this), specs_->specs,
                                           ToCore(std::move(initial)), step)));
}

Dataset Dataset::batch(const Operand& batch_size, bool drop_remainder) const {
  const At at(batch_size);
  const tfn::Value size = Bridge::ToValue(batch_size);
  return Wrap(core::BatchDataset(HandleOf(*this), size, Flag(drop_remainder)),
              Batched(specs_->specs, size, drop_remainder));
}

Dataset Dataset::padded_batch(const Operand& batch_size,
                              const std::vector<Shape>& padded_shapes,
                              const std::vector<Operand>& padding_values,
                              bool drop_remainder) const {
  const At at(batch_size);
  Specs specs = specs_->specs;
  for (const size_t count : {padded_shapes.size(), padding_values.size()}) {
    if (count == 0 || count == specs.size()) continue;
    Throw(tfn::ValueError(
        "an element has ", specs.size(),
        " tensors, so it needs that many shapes and values, not ", count));
  }
  tfn::Values shapes;
  tfn::Values padding;
  for (size_t i = 0; i < specs.size(); ++i) {
    tfn::TensorSpec& spec = specs[i];
    if (!padded_shapes.empty()) spec.shape = ToCore(padded_shapes[i]);
    if (!spec.shape.has_rank())
      Throw(
          tfn::ValueError("tensor ", i, " needs a padded shape of known rank"));
    shapes.push_back(tfn::IntsConstant(spec.shape.dims()));
    padding.push_back(
        padding_values.empty()
            ? tfn::Constant(Take(tfn::Tensor::Zeros(spec.dtype, {})))
            : Bridge::ToValue(padding_values[i], spec.dtype));
  }
  const tfn::Value size = Bridge::ToValue(batch_size);
  return Wrap(core::PaddedBatchDataset(HandleOf(*this), size,
                                       Flag(drop_remainder), shapes, padding),
              Batched(std::move(specs), size, drop_remainder));
}

Dataset Dataset::unbatch(Here here) const {
  const At at(here);
  Specs specs = specs_->specs;
  const int64_t rows = RemoveRows(specs);
  return Wrap(core::UnbatchDataset(HandleOf(*this), rows), {std::move(specs)});
}

Dataset Dataset::window(const Operand& size, const Operand& shift,
                        const Operand& stride, bool drop_remainder) const {
  const At at(size);
  Components windows;
  for (size_t i = 0; i < specs_->specs.size(); ++i) {
    windows.specs.push_back(core::Dataset::Spec());
    windows.nested.push_back(std::make_shared<const Components>(
        Components{{specs_->specs[i]}, {specs_->nested[i]}}));
  }
  return Wrap(
      core::WindowDataset(HandleOf(*this), Bridge::ToValue(size),
                          Bridge::ToValue(Bridge::IsNone(shift) ? size : shift),
                          Bridge::ToValue(stride), Flag(drop_remainder)),
      std::move(windows));
}

Dataset Dataset::shuffle(const Operand& buffer_size, const Operand& seed,
                         bool reshuffle_each_iteration) const {
  const At at(buffer_size);
  return Like(
      *this, core::ShuffleDataset(HandleOf(*this), Bridge::ToValue(buffer_size),
                                  ValueOrNull(seed), reshuffle_each_iteration));
}

Dataset Dataset::repeat(const Operand& count) const {
  const At at(count);
  return Like(*this,
              core::RepeatDataset(HandleOf(*this), Bridge::ToValue(count)));
}

Dataset Dataset::take(const Operand& count) const {
  const At at(count);
  return Like(*this,
              core::TakeDataset(HandleOf(*this), Bridge::ToValue(count)));
}

Dataset Dataset::skip(const Operand& count) const {
  const At at(count);
  return Like(*this,
              core::SkipDataset(HandleOf(*this), Bridge::ToValue(count)));
}

Dataset Dataset::shard(const Operand& num_shards, const Operand& index) const {
  const At at(num_shards);
  return Like(*this,
              core::ShardDataset(HandleOf(*this), Bridge::ToValue(num_shards),
                                 Bridge::ToValue(index)));
}

Dataset Dataset::enumerate(const Operand& start) const {
  const At at(start);
  Components all = *specs_;
  all.specs.insert(all.specs.begin(),
                   {tfn::DType::kInt64, tfn::PartialShape::Scalar()});
  all.nested.insert(all.nested.begin(), nullptr);
  return Wrap(core::EnumerateDataset(HandleOf(*this), Bridge::ToValue(start)),
              std::move(all));
}

Dataset Dataset::concatenate(const Dataset& other, Here here) const {
  const At at(here);
  return Wrap(core::ConcatenateDataset(HandleOf(*this), HandleOf(other)),
              Union(*specs_, *other.specs_));
}

Dataset Dataset::unique(Here here) const {
  const At at(here);
  return Like(*this, core::UniqueDataset(HandleOf(*this)));
}

Dataset Dataset::ignore_errors(bool log_warning, Here here) const {
  const At at(here);
  return Like(*this, core::IgnoreErrorsDataset(HandleOf(*this), log_warning));
}

Dataset Dataset::assert_cardinality(const Operand& expected) const {
  const At at(expected);
  return Like(*this, core::AssertCardinalityDataset(HandleOf(*this),
                                                    Bridge::ToValue(expected)));
}

Dataset Dataset::cache(const Operand& filename) const {
  const At at(filename);
  return Like(*this,
              core::CacheDataset(HandleOf(*this), Bridge::ToValue(filename)));
}

Dataset Dataset::prefetch(const Operand& buffer_size) const {
  const At at(buffer_size);
  return Like(*this, core::PrefetchDataset(HandleOf(*this),
                                           Bridge::ToValue(buffer_size)));
}

Tensor Dataset::cardinality(Here here) const {
  const At at(here);
  return Bridge::Wrap(core::DatasetCardinality(HandleOf(*this)));
}

std::vector<TensorSpec> Dataset::element_spec() const {
  std::vector<TensorSpec> specs;
  for (const tfn::TensorSpec& spec : specs_->specs)
    specs.emplace_back(FromCore(spec.shape), FromCore(spec.dtype));
  return specs;
}

Iterator Dataset::iterator(Here here) const {
  const At at(here);
  return DataBridge::Wrap<Iterator>(core::MakeIterator(HandleOf(*this)),
                                    specs_);
}

Dataset text_line_dataset(const Operand& filenames,
                          const std::string& compression_type) {
  return OfStrings(
      internal::Call("text_line_dataset", {filenames, compression_type}));
}

Dataset tf_record_dataset(const Operand& filenames,
                          const std::string& compression_type) {
  return OfStrings(
      internal::Call("tf_record_dataset", {filenames, compression_type}));
}

Dataset fixed_length_record_dataset(const Operand& filenames,
                                    int64_t record_bytes, int64_t header_bytes,
                                    int64_t footer_bytes,
                                    const std::string& compression_type) {
  return OfStrings(internal::Call(
      "fixed_length_record_dataset",
      {filenames, compression_type, header_bytes, record_bytes, footer_bytes}));
}

Dataset csv_dataset(const Operand& filenames, const Operands& record_defaults,
                    const CsvOptions& options) {
  const Tensor handle = internal::Call(
      "csv_dataset",
      {filenames, options.compression_type, record_defaults, options.header,
       options.field_delim, options.use_quote_delim, options.na_value,
       Operand(options.select_cols), Operand(options.exclude_cols)});
  Components columns;
  for (const Operand& each : Bridge::ListOf(record_defaults))
    columns.specs.push_back(
        {Bridge::DTypeOf(each), tfn::PartialShape::Scalar()});
  return Wrap(Bridge::ValueOf(handle), std::move(columns));
}

}  // namespace tracefn::data

// Makes datasets and iterates over them, at once or in a trace.
//
// A dataset is a variant handle, and an iterator a resource handle. Neither
// tells the specs of its elements: the frontend keeps those, and elements are
// checked against them where they enter a graph. A count is a scalar of any
// integer dtype. A function is a Closure whose arguments are an element's
// tensors. A null `seed` means none; see ShuffleDataset.

#ifndef CORE_DATA_BUILDERS_H_
#define CORE_DATA_BUILDERS_H_

#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/data/element.h"
#include "core/trace/trace.h"

namespace tfn::data {

// Sources.

// `count` elements, each of the next equal share of `tensors`.
Value ListDataset(ValueSpan tensors, int64_t count = 1);
Value TensorSliceDataset(ValueSpan tensors);
Value RangeDataset(const Value& start, const Value& stop, const Value& step,
                   DType dtype = DType::kInt64);
// Endless int64 scalars below 2^32.
Value RandomDataset(const Value& seed, bool rerandomize);

// Gives the next element, or false at the end. It is called, and freed, on any
// thread, with no lock held and outside all traces and tapes.
using Generator = std::function<absl::StatusOr<bool>(Element&)>;
using GeneratorFactory =
    std::function<absl::StatusOr<Generator>(absl::Span<const Tensor>)>;
// Each pass calls `start` with the `arguments`. Elements must fit `specs`. Its
// iterators cannot be saved.
Value GeneratorDataset(GeneratorFactory start, ValueSpan arguments,
                       std::vector<TensorSpec> specs);

// Several datasets as one.

Value ZipDataset(ValueSpan datasets);  // An element has the tensors of each.
Value ConcatenateDataset(const Value& first, const Value& second);
// Takes from the dataset at each int64 scalar of the dataset `choices`.
Value ChooseFromDatasets(ValueSpan datasets, const Value& choices,
                         bool stop_on_empty);
// `weights` is null, a float vector, or a dataset of float32 vectors.
Value SampleFromDatasets(ValueSpan datasets, const Value& weights,
                         const Value& seed, bool stop_on_empty,
                         bool rerandomize);

// Choosing and ordering elements. A negative count means all, or for ever.

Value TakeDataset(const Value& input, const Value& count);
Value SkipDataset(const Value& input, const Value& count);
Value RepeatDataset(const Value& input, const Value& count);
Value ShardDataset(const Value& input, const Value& shards, const Value& index);
// Puts an int64 scalar before each element's tensors.
Value EnumerateDataset(const Value& input, const Value& start);
// With a `seed`, the order is TensorFlow's. Without, it follows from the
// process's random numbers. A size of kUnknownCardinality holds all elements.
Value ShuffleDataset(const Value& input, const Value& buffer_size,
                     const Value& seed, bool reshuffle);
Value UniqueDataset(const Value& input);
Value IgnoreErrorsDataset(const Value& input, bool log_warning);
Value AssertCardinalityDataset(const Value& input, const Value& cardinality);
// In memory, if the string `filename` is null or known to be empty.
Value CacheDataset(const Value& input, const Value& filename);
Value PrefetchDataset(const Value& input, const Value& buffer_size);

// Grouping elements.

Value BatchDataset(const Value& input, const Value& size,
                   const Value& drop_remainder);
// Each tensor has an integer vector in `shapes`, with -1 for the largest size
// in the batch, and a scalar in `padding`.
Value PaddedBatchDataset(const Value& input, const Value& size,
                         const Value& drop_remainder, ValueSpan shapes,
                         ValueSpan padding);
// `rows` is the first size of all elements, if that is known.
Value UnbatchDataset(const Value& input, int64_t rows = kUnknown);
// An element has one dataset for each of the input's tensors.
Value WindowDataset(const Value& input, const Value& size, const Value& shift,
                    const Value& stride, const Value& drop_remainder);
// `key` gives an int64 scalar for an element, `size` one for a key, and
// `reduce` a dataset for a key and one dataset of whole elements.
Value GroupByWindowDataset(const Value& input, const Closure& key,
                           const Closure& reduce, const Closure& size);

// Applying functions. With a null `parallel_calls`, no thread is started.

Value MapDataset(const Value& input, const Closure& function,
                 const Value& parallel_calls = {});
Value FilterDataset(const Value& input, const Closure& predicate);
Value TakeWhileDataset(const Value& input, const Closure& predicate);
// `function` takes the state and an element, and gives the same two.
Value ScanDataset(const Value& input, ValueSpan state, const Closure& function);
// These two take a function that gives one dataset.
Value FlatMapDataset(const Value& input, const Closure& function);
Value InterleaveDataset(const Value& input, const Closure& function,
                        const Value& cycle_length, const Value& block_length,
                        const Value& parallel_calls = {});

// Consuming. In `specs`, any variant stands for a dataset.

Value DatasetCardinality(const Value& dataset);  // An int64 scalar.
Value MakeIterator(const Value& dataset);        // See IteratorHandle.
// A bool scalar. To ask again changes nothing, so a loop is
// `while (IteratorHasNext(it)) body(IteratorGetNext(it))`.
Value IteratorHasNext(const Value& iterator);
// Fails with OUT_OF_RANGE at the end.
absl::StatusOr<Values> IteratorGetNext(const Value& iterator,
                                       absl::Span<const TensorSpec> specs);
// Such a loop. As in While, `step` may be traced more than once. Outside a
// trace, the loop is traced and then run.
absl::StatusOr<Values> ReduceDataset(
    const Value& dataset, absl::Span<const TensorSpec> specs, ValueSpan initial,
    absl::FunctionRef<absl::StatusOr<Values>(ValueSpan state,
                                             ValueSpan element)>
        step);

}  // namespace tfn::data

#endif  // CORE_DATA_BUILDERS_H_

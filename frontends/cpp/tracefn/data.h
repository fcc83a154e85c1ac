// tf.data for C++: sequences of elements, each of which is a list of tensors.

#ifndef TRACEFN_DATA_H_
#define TRACEFN_DATA_H_

#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tracefn/control_flow.h"
#include "tracefn/nest.h"

namespace tracefn {
namespace internal {
struct DataBridge;
struct Components;  // The specs of an element's tensors.
}  // namespace internal

namespace data {

using Element = std::vector<Tensor>;

inline constexpr int64_t autotune = -1;
inline constexpr int64_t infinite_cardinality = -1;
inline constexpr int64_t unknown_cardinality = -2;

// One pass over a dataset. Copies are the same iterator. Thread-safe. After an
// error it goes on with the next element.
class Iterator {
 public:
  std::optional<Element> next() const;  // `none` at the end.

  // These two also work in a trace. To ask again changes nothing.
  Tensor has_next() const;
  Element get_next() const;  // Throws kOutOfRange at the end.

 private:
  friend struct internal::DataBridge;

  Iterator(Tensor handle, std::shared_ptr<const internal::Components> specs)
      : handle_(std::move(handle)), specs_(std::move(specs)) {}

  Tensor handle_;
  std::shared_ptr<const internal::Components> specs_;
};

// Immutable, and cheap to copy. Datasets can also be made in a trace.
//
// A function that is given to one is traced once, at once. It takes a Tensor
// for each of an element's, or one Element; after `window`, a Dataset for each.
// It returns a tensor or a nest of them, which is flattened.
class Dataset {
  using Here = internal::Here;

 public:
  using Generator = std::function<std::optional<Element>()>;

  // Each operand is one of the element's tensors.
  static Dataset from_tensors(const Operands& tensors);
  static Dataset from_tensor_slices(const Operands& tensors);
  static Dataset range(const Operand& stop);
  static Dataset range(const Operand& start, const Operand& stop,
                       const Operand& step = 1, DType dtype = int64);
  static Dataset random(const Operand& seed = none,
                        bool rerandomize_each_iteration = false,
                        Here here = Here::current());
  // Each pass calls `start` for a generator, which gives `none` at the end.
  // Background threads may still call and free both after the iterator is gone,
  // so they should own what they use.
  static Dataset from_generator(std::function<Generator()> start,
                                const std::vector<TensorSpec>& specs,
                                Here here = Here::current());
  // Fails if no file matches.
  static Dataset list_files(const Operand& pattern, bool shuffle = true,
                            const Operand& seed = none);
  // An element has the tensors of each dataset in turn.
  static Dataset zip(const std::vector<Dataset>& datasets,
                     Here here = Here::current());
  static Dataset sample_from_datasets(const std::vector<Dataset>& datasets,
                                      const Operand& weights = none,
                                      const Operand& seed = none,
                                      bool stop_on_empty_dataset = false,
                                      bool rerandomize_each_iteration = false,
                                      Here here = Here::current());
  static Dataset choose_from_datasets(const std::vector<Dataset>& datasets,
                                      const Dataset& choices,
                                      bool stop_on_empty_dataset = true,
                                      Here here = Here::current());

  template <typename F>
  Dataset map(F f, const Operand& num_parallel_calls = none,
              Here here = Here::current()) const {
    return Map(Flattening(f), num_parallel_calls, here);
  }
  template <typename F>
  Dataset filter(F predicate, Here here = Here::current()) const {
    return Filter(Flattening(predicate), false, here);
  }
  template <typename F>
  Dataset take_while(F predicate, Here here = Here::current()) const {
    return Filter(Flattening(predicate), true, here);
  }
  // For these two, `f` returns a Dataset.
  template <typename F>
  Dataset flat_map(F f, Here here = Here::current()) const {
    return interleave(std::move(f), 1, 1, none, here);
  }
  template <typename F>
  Dataset interleave(F f, const Operand& cycle_length = autotune,
                     const Operand& block_length = 1,
                     const Operand& num_parallel_calls = none,
                     Here here = Here::current()) const {
    return Interleave([&](Element element) { return Spread(f, element); },
                      cycle_length, block_length, num_parallel_calls, here);
  }
  // `f` takes the state, a Tensor, before the element. It returns the next
  // state, and then the tensors to give.
  template <typename F>
  Dataset scan(const Operand& initial_state, F f) const {
    return Scan(initial_state, [&](Element all) {
      return internal::TensorsOf(Spread(f, all, 1));
    });
  }
  // `f` takes the state, a nest, before the element, and returns the next one.
  // The loop is traced, and works in a trace.
  template <typename State, typename F>
  auto reduce(const State& initial_state, F f,
              Here here = Here::current()) const {
    const auto initial = internal::Carried(initial_state);
    internal::Layout<internal::Rebuilt<decltype(initial)>> layout;
    const auto step = [&](Element state, Element element) {
      return layout.Split(Spread(f, element, 0, layout.Join(std::move(state))));
    };
    return layout.Join(Reduce(layout.Split(initial), step, here));
  }

  Dataset batch(const Operand& batch_size, bool drop_remainder = false) const;
  // Each list is empty, or has an entry for each tensor. By default, unknown
  // sizes are padded to the largest in the batch, with zeros or "".
  Dataset padded_batch(const Operand& batch_size,
                       const std::vector<Shape>& padded_shapes = {},
                       const std::vector<Operand>& padding_values = {},
                       bool drop_remainder = false) const;
  Dataset unbatch(Here here = Here::current()) const;
  Dataset window(const Operand& size, const Operand& shift = none,
                 const Operand& stride = 1, bool drop_remainder = false) const;

  Dataset shuffle(const Operand& buffer_size, const Operand& seed = none,
                  bool reshuffle_each_iteration = true) const;
  Dataset repeat(const Operand& count = -1) const;
  Dataset take(const Operand& count) const;
  Dataset skip(const Operand& count) const;
  Dataset shard(const Operand& num_shards, const Operand& index) const;
  Dataset enumerate(const Operand& start = 0) const;
  Dataset concatenate(const Dataset& other, Here here = Here::current()) const;
  Dataset unique(Here here = Here::current()) const;
  Dataset ignore_errors(bool log_warning = false,
                        Here here = Here::current()) const;
  Dataset assert_cardinality(const Operand& expected) const;
  Dataset cache(const Operand& filename = "") const;
  Dataset prefetch(const Operand& buffer_size = autotune) const;

  Tensor cardinality(Here here = Here::current()) const;
  std::vector<TensorSpec> element_spec() const;  // kVariant is a window.

  Iterator iterator(Here here = Here::current()) const;

  // For `for (const Element& element : dataset)`, outside a trace.
  class Cursor {
   public:
    explicit Cursor(Iterator source)
        : source_(std::move(source)), element_(source_.next()) {}
    const Element& operator*() const { return *element_; }
    Cursor& operator++() {
      element_ = source_.next();
      return *this;
    }
    bool operator==(std::default_sentinel_t) const { return !element_; }

   private:
    Iterator source_;
    std::optional<Element> element_;
  };
  Cursor begin(Here here = Here::current()) const {
    return Cursor(iterator(here));
  }
  std::default_sentinel_t end() const { return {}; }

 private:
  friend struct internal::DataBridge;
  static constexpr size_t kMaxParameters = 8;
  template <size_t, typename T>
  using Each = T;

  Dataset(Tensor handle, std::shared_ptr<const internal::Components> specs)
      : handle_(std::move(handle)), specs_(std::move(specs)) {}

  // Calls `f` with `before`, and then with `all` in the form that it takes. The
  // first `extra` of those are no part of the element.
  template <typename F, typename... Before>
  auto Spread(F& f, const Element& all, size_t extra = 0,
              const Before&... before) const {
    return SpreadOver(std::index_sequence<0>(), f, all, extra, before...);
  }
  template <size_t... kI, typename F, typename... Before>
  auto SpreadOver(std::index_sequence<kI...>, F& f, const Element& all,
                  size_t extra, const Before&... before) const {
    constexpr size_t kCount = sizeof...(kI);
    if constexpr (kCount > kMaxParameters) {
      return f(before..., all);
    } else if constexpr (std::is_invocable_v<F&, Before...,
                                             Each<kI, Tensor>...>) {
      CheckParameters(kCount, all.size());
      return f(before..., all[kI]...);
    } else if constexpr (std::is_invocable_v<F&, Before...,
                                             Each<kI, Dataset>...>) {
      CheckParameters(kCount, all.size());
      return f(before..., Window(all[kI], kI - extra)...);
    } else {
      return SpreadOver(std::make_index_sequence<kCount + 1>(), f, all, extra,
                        before...);
    }
  }
  template <typename F>
  internal::Step Flattening(F& f) const {
    return [&](Element all) { return internal::TensorsOf(Spread(f, all)); };
  }
  static void CheckParameters(size_t count, size_t tensors);
  Dataset Window(const Tensor& handle, size_t i) const;

  Dataset Map(const internal::Step& f, const Operand& calls, Here here) const;
  Dataset Filter(const internal::Step& f, bool ends, Here here) const;
  Dataset Interleave(const std::function<Dataset(Element)>& f,
                     const Operand& cycle_length, const Operand& block_length,
                     const Operand& calls, Here here) const;
  Dataset Scan(const Operand& initial, const internal::Step& f) const;
  Element Reduce(Element initial, const internal::FoldStep& f, Here here) const;

  Tensor handle_;
  std::shared_ptr<const internal::Components> specs_;
};

// Datasets of files. `filenames` is a string tensor, and `compression_type` is
// "", "GZIP" or "ZLIB".
Dataset text_line_dataset(const Operand& filenames,
                          const std::string& compression_type = "");
Dataset tf_record_dataset(const Operand& filenames,
                          const std::string& compression_type = "");
Dataset fixed_length_record_dataset(const Operand& filenames,
                                    int64_t record_bytes,
                                    int64_t header_bytes = 0,
                                    int64_t footer_bytes = 0,
                                    const std::string& compression_type = "");

struct CsvOptions {
  std::string compression_type = "";
  bool header = false;
  std::string field_delim = ",";
  bool use_quote_delim = true;
  std::string na_value = "";
  std::vector<int64_t> select_cols = {};
  std::vector<int64_t> exclude_cols = {};
};
// An element has a scalar for each default. An empty one makes a column
// required.
Dataset csv_dataset(const Operand& filenames, const Operands& record_defaults,
                    const CsvOptions& options = {});

}  // namespace data
}  // namespace tracefn

#endif  // TRACEFN_DATA_H_

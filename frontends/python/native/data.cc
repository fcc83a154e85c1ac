// Datasets and iterators. Python keeps the structure of their elements.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/data/builders.h"
#include "core/data/iterator_handle.h"
#include "core/trace/check_mode.h"
#include "frontends/python/native/convert.h"
#include "frontends/python/native/graph.h"
#include "frontends/python/native/module.h"
#include "frontends/python/native/scopes.h"

namespace tfn::python {
namespace {

// What a builder is given, each kind in the order of its parameters.
struct Given {
  const Value& operator[](size_t i) const { return values.at(i); }
  ValueSpan From(size_t i) const { return ValueSpan(values).subspan(i); }
  const Closure& Function(size_t i = 0) const { return functions.at(i); }
  int64_t Number(size_t i = 0) const { return numbers.at(i); }
  bool Flag(size_t i = 0) const { return Number(i) != 0; }

  Values values;
  std::vector<Closure> functions;
  std::vector<int64_t> numbers;
};

using Build = Value (*)(const Given&);

const std::map<std::string_view, Build>& Builders() {
  using namespace data;  // NOLINT(google-build-namespaces)
  using G = const Given&;
  // clang-format off
  static const auto* const all = new std::map<std::string_view, Build>{
      {"assert_cardinality", [](G g) { return AssertCardinalityDataset(g[0], g[1]); }},
      {"batch", [](G g) { return BatchDataset(g[0], g[1], g[2]); }},
      {"cache", [](G g) { return CacheDataset(g[0], g[1]); }},
      {"cardinality", [](G g) { return DatasetCardinality(g[0]); }},
      {"choose", [](G g) { return ChooseFromDatasets(g.From(1), g[0], g.Flag()); }},
      {"concatenate", [](G g) { return ConcatenateDataset(g[0], g[1]); }},
      {"enumerate", [](G g) { return EnumerateDataset(g[0], g[1]); }},
      {"filter", [](G g) { return FilterDataset(g[0], g.Function()); }},
      {"flat_map", [](G g) { return FlatMapDataset(g[0], g.Function()); }},
      {"group_by_window", [](G g) { return GroupByWindowDataset(g[0], g.Function(0), g.Function(1), g.Function(2)); }},
      {"has_next", [](G g) { return IteratorHasNext(g[0]); }},
      {"ignore_errors", [](G g) { return IgnoreErrorsDataset(g[0], g.Flag()); }},
      {"interleave", [](G g) { return InterleaveDataset(g[0], g.Function(), g[1], g[2], g[3]); }},
      {"iterator", [](G g) { return MakeIterator(g[0]); }},
      {"list", [](G g) { return ListDataset(g.values, g.Number()); }},
      {"map", [](G g) { return MapDataset(g[0], g.Function(), g[1]); }},
      {"padded_batch", [](G g) { return PaddedBatchDataset(g[0], g[1], g[2], g.From(3).subspan(0, g.Number()), g.From(3 + g.Number())); }},
      {"prefetch", [](G g) { return PrefetchDataset(g[0], g[1]); }},
      {"random", [](G g) { return RandomDataset(g[0], g.Flag()); }},
      {"range", [](G g) { return RangeDataset(g[0], g[1], g[2], g[3].dtype()); }},
      {"repeat", [](G g) { return RepeatDataset(g[0], g[1]); }},
      {"sample", [](G g) { return SampleFromDatasets(g.From(2), g[0], g[1], g.Flag(0), g.Flag(1)); }},
      {"scan", [](G g) { return ScanDataset(g[0], g.From(1), g.Function()); }},
      {"shard", [](G g) { return ShardDataset(g[0], g[1], g[2]); }},
      {"shuffle", [](G g) { return ShuffleDataset(g[0], g[1], g[2], g.Flag()); }},
      {"skip", [](G g) { return SkipDataset(g[0], g[1]); }},
      {"slices", [](G g) { return TensorSliceDataset(g.values); }},
      {"take", [](G g) { return TakeDataset(g[0], g[1]); }},
      {"take_while", [](G g) { return TakeWhileDataset(g[0], g.Function()); }},
      {"unbatch", [](G g) { return UnbatchDataset(g[0], g.Number()); }},
      {"unique", [](G g) { return UniqueDataset(g[0]); }},
      {"window", [](G g) { return WindowDataset(g[0], g[1], g[2], g[3], g[4]); }},
      {"zip", [](G g) { return ZipDataset(g.values); }},
  };
  // clang-format on
  return *all;
}

// `rest` has the builder's traces and its plain numbers.
nb::object Make(std::string_view kind, nb::handle tensors, nb::handle rest) {
  Given given{OptionalValues(tensors)};
  for (nb::handle each : rest) {
    if (nb::isinstance<TraceRef>(each)) {
      given.functions.push_back(nb::cast<TraceRef&>(each).function->closure());
    } else {
      given.numbers.push_back(nb::cast<int64_t>(nb::int_(each)));
    }
  }
  return Wrap(Builders().at(kind)(given));
}

std::vector<TensorSpec> ToSpecs(nb::handle objects) {
  std::vector<TensorSpec> specs;
  for (nb::handle object : objects) specs.push_back(ToSpec(object));
  return specs;
}

// `body` takes and returns lists of tensors.
TraceRef TraceBody(std::string name, nb::handle specs, nb::handle body) {
  Trace trace(std::move(name));
  Values arguments;
  for (const TensorSpec& spec : ToSpecs(specs))
    arguments.push_back(trace.AddArgument(spec));
  const Trace::Scope scope(&trace);
  const ScopeFence fence;
  const Values results = ToValues(body(WrapAll(arguments)));
  return {
      std::make_shared<const ConcreteFunction>(Take(trace.Finish(results)))};
}

// One pass of a Source of _data/generators.py. That owns the running generator
// and is held weakly, so that the garbage collector sees every cycle.
class Pass {
 public:
  explicit Pass(std::shared_ptr<PyObject> source)
      : source_(std::move(source)) {}
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass() {
    if (!Py_IsInitialized()) return;
    const Gil gil;
    const nb::error_scope pending;
    Call("close", [] { return nb::none(); }).IgnoreError();
  }

  absl::Status Start(absl::Span<const Tensor> arguments) {
    return Call("start",
                [&] {
                  return WrapAll(Values(arguments.begin(), arguments.end()));
                })
        .status();
  }
  absl::StatusOr<bool> Next(data::Element& out) {
    return Call("advance", [] { return nb::none(); }, &out);
  }

 private:
  // Returns whether the method gave tensors, which go to `out`.
  template <typename Argument>
  absl::StatusOr<bool> Call(const char* method, Argument argument,
                            data::Element* out = nullptr) {
    const Gil gil;
    return Guarded([&]() -> absl::StatusOr<bool> {
      const nb::object source = Referent(source_.get());
      if (!source) return FailedPrecondition("the generator has been freed");
      const nb::object result =
          source.attr(method)(reinterpret_cast<uintptr_t>(this), argument());
      if (result.is_none() || out == nullptr) return false;
      for (const Value& value : ToValues(result)) {
        if (!value.is_eager()) return value.ToHost().status();
        out->push_back(value.tensor());
      }
      return true;
    });
  }

  const std::shared_ptr<PyObject> source_;
};

nb::object FromGenerator(nb::handle source, nb::handle arguments,
                         nb::handle specs) {
  auto start =
      [weak = Share(Own(PyWeakref_NewRef(source.ptr(), nullptr)))](
          absl::Span<const Tensor> tensors) -> absl::StatusOr<data::Generator> {
    auto pass = std::make_shared<Pass>(weak);
    TFN_RETURN_IF_ERROR(pass->Start(tensors));
    return [pass](data::Element& out) { return pass->Next(out); };
  };
  return Wrap(data::GeneratorDataset(std::move(start), ToValues(arguments),
                                     ToSpecs(specs)));
}

// A `layout` is the place of a tensor, or a tuple or a dict of layouts.
nb::object Pack(PyObject* layout, data::Element& element) {
  if (PyLong_CheckExact(layout)) {
    const size_t place = PyLong_AsSize_t(layout);
    if (place >= element.size())
      Raise(ValueError("an element does not fit the dataset's element_spec"));
    element[place].MakeDistinct();
    return Wrap(std::move(element[place]));
  }
  if (PyTuple_CheckExact(layout)) {
    nb::object items = Own(PyTuple_New(PyTuple_GET_SIZE(layout)));
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(layout); ++i) {
      nb::object item = Pack(PyTuple_GET_ITEM(layout, i), element);
      PyTuple_SET_ITEM(items.ptr(), i, item.release().ptr());
    }
    return items;
  }
  nb::dict items;
  for (const auto [key, part] : nb::cast<nb::dict>(nb::handle(layout)))
    items[key] = Pack(part.ptr(), element);
  return items;
}

PyObject* handle_name = nullptr;
PyObject* layout_name = nullptr;

// The subclass has `_handle`, and in `_layout` a layout or a function of the
// list of an element's tensors.
PyObject* NextOrRaise(PyObject* self) {
  return Entry([&]() -> nb::object {
    const nb::object handle = Own(PyObject_GetAttr(self, handle_name));
    const Value* const value = AsValue(handle.ptr());
    if (value == nullptr || !value->is_eager() || Trace::Current() != nullptr)
      return nb::handle(self).attr("_next_in_trace")();
    // The check mode rewinds only the objects that ops have used.
    if (IsInEagerRunOfCheck()) Check(data::IteratorHasNext(*value).status());
    data::Element element;
    auto* const iterator =
        Take(value->tensor().checked_object<data::IteratorHandle>());
    // Null without an exception ends the iteration.
    if (!Take(iterator->Next(element))) return {};
    const nb::object layout = Own(PyObject_GetAttr(self, layout_name));
    if (PyCallable_Check(layout.ptr()) == 0) return Pack(layout.ptr(), element);
    for (Tensor& tensor : element) tensor.MakeDistinct();
    return layout(WrapAll(Values(element.begin(), element.end())));
  });
}

PyObject* Next(PyObject* self) {
  PyObject* const element = NextOrRaise(self);
  if (element != nullptr || PyErr_ExceptionMatches(PyExc_StopIteration) == 0)
    return element;
  // A callback raised it, and the caller would take it for the end.
  const nb::python_error stop;
  return Entry([&]() -> nb::object {
    return nb::handle(self).attr("_refuse_stop")(stop.value());
  });
}

}  // namespace

void BindData(nb::module_& module) {
  handle_name = PyUnicode_InternFromString("_handle");
  layout_name = PyUnicode_InternFromString("_layout");
  AddType(module, "tracefn._core.IteratorBase", sizeof(PyObject),
          Py_TPFLAGS_BASETYPE,
          {Slot(Py_tp_iter, PyObject_SelfIter), Slot(Py_tp_iternext, Next)});
  module.def("dataset_op", Make);
  module.def("trace_body", TraceBody);
  module.def("generator_dataset", FromGenerator);
  module.def("get_next", [](nb::handle iterator, nb::handle specs) {
    return WrapAll(
        Take(data::IteratorGetNext(Convert(iterator.ptr()), ToSpecs(specs))));
  });
  module.def("data_handle_specs", [] {
    return nb::make_tuple(FromSpec(data::Dataset::Spec()),
                          FromSpec(data::IteratorHandle::Spec()));
  });
  // Callbacks stop working as the interpreter ends.
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([] { data::StopThreads(); }));
}

}  // namespace tfn::python

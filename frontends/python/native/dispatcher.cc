// The call of a traced function. When a trace is ready for the arguments, no
// Python code runs; all else goes to the subclass's `_call_slowly`.

#include <Python.h>
#include <structmember.h>

#include <cstddef>
#include <new>
#include <string>

#include "absl/hash/hash.h"
#include "core/trace/function.h"
#include "core/trace/recorder.h"
#include "frontends/python/native/call_key.h"
#include "frontends/python/native/graph.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

// How results are returned. For kNest, by the subclass's `_pack`. kWrites is
// for a trace that changes its arguments, which `_call_writing` runs.
enum class Packing : uint8_t { kNest, kNone, kSingle, kTuple, kList, kWrites };

struct Target {
  // A tf.function has a cache. The annex of each trace in it is a weak
  // reference to the dispatcher of its concrete function, which has the rest.
  Function* cache = nullptr;
  ConcreteFunctionPtr function;
  std::string structure;
  Packing packing = Packing::kNest;
  bool has_callbacks = false;
};

struct Dispatcher {
  PyObject head;
  vectorcallfunc call;
  PyObject* cache_owner;
  PyObject* methods;  // A dict of the dispatcher for each instance, by its id.
  // A dict of the attributes that traces depend on, as CallKey::AddReads takes
  // them, by the structure of the call without them.
  PyObject* reads;
  // Tuples with an item for each named parameter: the positional ones, then the
  // keyword-only ones. A default that is missing is the tuple `names` itself.
  PyObject* names;
  PyObject* defaults;
  Py_ssize_t positional_only;
  Py_ssize_t positional;
  int takes_more_positional;
  int takes_more_keywords;
  Py_ssize_t calls;
  Target* target;
};

// A method with its instance, which the method's own dispatcher holds weakly.
struct Bound {
  PyObject head;
  vectorcallfunc call;
  PyObject* function;
  PyObject* instance;
};

PyTypeObject* dispatcher_type = nullptr;
bool detour = false;  // Whether every call of a tf.function goes to Python.

Dispatcher& Fields(PyObject* object) {
  return *reinterpret_cast<Dispatcher*>(object);
}

Py_ssize_t FindKeyword(const Dispatcher& self, PyObject* name) {
  for (Py_ssize_t i = self.positional_only; i < PyTuple_GET_SIZE(self.names);
       ++i) {
    PyObject* const own = PyTuple_GET_ITEM(self.names, i);
    if (own == name || PyUnicode_Compare(own, name) == 0) return i;
  }
  return -1;
}

// Adds the arguments as inspect.Signature would bind them, with the defaults.
// Returns false if they do not bind.
bool Bind(const Dispatcher& self, PyObject* const* arguments, Py_ssize_t count,
          PyObject* keywords, CallKey& key) {
  const Py_ssize_t named = PyTuple_GET_SIZE(self.names);
  if (count > self.positional && !self.takes_more_positional) return false;
  for (Py_ssize_t i = 0; i < count; ++i) key.Add(arguments[i]);
  const Py_ssize_t filled = std::min(count, self.positional);
  if (keywords == nullptr && filled == named) [[likely]] {
    return true;
  }

  absl::InlinedVector<PyObject*, 8> given(named, nullptr);
  absl::InlinedVector<Py_ssize_t, 4> others;
  for (Py_ssize_t k = 0; keywords != nullptr && k < PyTuple_GET_SIZE(keywords);
       ++k) {
    const Py_ssize_t i = FindKeyword(self, PyTuple_GET_ITEM(keywords, k));
    if (i >= filled) {
      given[i] = arguments[count + k];
    } else if (i < 0 && self.takes_more_keywords) {
      others.push_back(k);
    } else {
      return false;
    }
  }
  for (Py_ssize_t i = filled; i < named; ++i) {
    PyObject* const value =
        given[i] != nullptr ? given[i] : PyTuple_GET_ITEM(self.defaults, i);
    if (value == self.names) return false;
    if (i < self.positional) {
      key.Add(value);
    } else {
      key.AddKeyword(PyTuple_GET_ITEM(self.names, i), value);
    }
  }
  for (Py_ssize_t k : others) {
    key.AddKeyword(PyTuple_GET_ITEM(keywords, k), arguments[count + k]);
  }
  return true;
}

void AddReads(const Dispatcher& self, CallKey& key) {
  if (PyDict_GET_SIZE(self.reads) == 0) return;
  const nb::bytes structure(key.structure().data(), key.structure().size());
  if (const nb::object reads =
          nb::borrow(PyDict_GetItem(self.reads, structure.ptr()))) {
    key.AddReads(reads.ptr());
  }
}

bool Serves(const Target& target, const CallKey& key) {
  if (key.structure() != target.structure) return false;
  const std::vector<TensorSpec>& specs = target.function->argument_specs();
  for (size_t i = 0; i < specs.size(); ++i) {
    const Tensor& tensor = key.tensors()[i]->tensor();
    if (!tensor || !specs[i].Covers(tensor)) return false;
  }
  return true;
}

// The dispatcher of the concrete function that serves the call, or null.
nb::object FindConcrete(PyObject* self, const CallKey& key) {
  const Target& target = *Fields(self).target;
  if (target.cache == nullptr) {
    return nb::borrow(target.function && Serves(target, key) ? self : nullptr);
  }
  const ConcreteFunctionPtr found =
      target.cache->Find(key.structure(), key.tensors());
  if (found == nullptr) return {};
  return Referent(static_cast<PyObject*>(found->annex().get()));
}

nb::object Run(PyObject* concrete, ValueRefs tensors) {
  const Target& target = *Fields(concrete).target;
  const ConcreteFunction& function = *target.function;
  if (target.packing == Packing::kSingle) {
    Value result;
    Check(function.Call(tensors, absl::MakeSpan(&result, 1)));
    return Own(NewTensor(std::move(result)));
  }
  absl::InlinedVector<Value, 4> results(function.num_results());
  Check(function.Call(tensors, absl::MakeSpan(results)));
  if (target.packing == Packing::kNone) return nb::none();
  const auto count = static_cast<Py_ssize_t>(results.size());
  nb::object packed =
      Own(target.packing == Packing::kList ? PyList_New(count)
                                           : PyTuple_New(count));
  PyObject** items = PySequence_Fast_ITEMS(packed.ptr());
  for (Value& result : results)
    *items++ = Wrap(std::move(result)).release().ptr();
  if (target.packing != Packing::kNest) return packed;
  return nb::handle(concrete).attr("_pack")(packed);
}

nb::object CallWriting(nb::handle concrete, const CallKey& key,
                       PyObject* const* arguments, Py_ssize_t count,
                       PyObject* keywords) {
  nb::list tensors;
  for (const Value* tensor : key.tensors()) tensors.append(Wrap(*tensor));
  absl::InlinedVector<PyObject*, 8> all = {tensors.ptr()};
  const Py_ssize_t named = keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0;
  all.insert(all.end(), arguments, arguments + count + named);
  return Own(PyObject_Vectorcall(nb::getattr(concrete, "_call_writing").ptr(),
                                 all.data(), count + 1, keywords));
}

// Null if the call must go to Python.
nb::object CallQuickly(PyObject* self, PyObject* const* arguments,
                       Py_ssize_t count, PyObject* keywords) {
  const Dispatcher& fields = Fields(self);
  if (fields.names == nullptr || (detour && fields.target->cache != nullptr) ||
      Trace::Current() != nullptr) {
    return {};
  }
  CallKey key;
  if (!Bind(fields, arguments, count, keywords, key)) return {};
  if (key.has_objects()) AddReads(fields, key);
  const nb::object concrete = FindConcrete(self, key);
  if (!concrete) return {};
  const Target& target = *Fields(concrete.ptr()).target;
  // Another thread may be finishing the trace. A tape must keep the callbacks.
  if (target.function == nullptr ||
      (target.has_callbacks && Recorder::Current() != nullptr)) {
    return {};
  }
  if (target.packing == Packing::kWrites) [[unlikely]] {
    return CallWriting(concrete, key, arguments, count, keywords);
  }
  return Run(concrete.ptr(), key.tensors());
}

PyObject* Call(PyObject* self, PyObject* const* arguments, size_t nargsf,
               PyObject* keywords) {
  return Entry([&] {
    ++Fields(self).calls;
    nb::object result =
        CallQuickly(self, arguments, PyVectorcall_NARGS(nargsf), keywords);
    if (result) [[likely]] {
      return result;
    }
    return Own(PyObject_Vectorcall(nb::getattr(self, "_call_slowly").ptr(),
                                   arguments, nargsf, keywords));
  });
}

PyObject* NewDispatcher(PyTypeObject* type, PyObject*, PyObject*) {
  return Entry([&] {
    nb::object self = Own(type->tp_alloc(type, 0));
    Fields(self.ptr()).call = Call;
    Fields(self.ptr()).target = new Target;
    Fields(self.ptr()).methods = nb::dict().release().ptr();
    Fields(self.ptr()).reads = nb::dict().release().ptr();
    return self;
  });
}

int TraverseDispatcher(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(Fields(self).defaults);
  Py_VISIT(Fields(self).methods);
  Py_VISIT(Fields(self).reads);
  return 0;
}

int ClearDispatcher(PyObject* self) {
  Py_CLEAR(Fields(self).names);
  Py_CLEAR(Fields(self).defaults);
  return 0;
}

void DeleteDispatcher(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  ClearDispatcher(self);
  delete Fields(self).target;
  Py_CLEAR(Fields(self).cache_owner);
  Py_CLEAR(Fields(self).methods);
  Py_CLEAR(Fields(self).reads);
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* CallBound(PyObject* self, PyObject* const* arguments, size_t nargsf,
                    PyObject* keywords) {
  return Call(reinterpret_cast<Bound*>(self)->function, arguments, nargsf,
              keywords);
}

// A tf.function in a class binds as a function does.
PyObject* GetMethod(PyObject* self, PyObject* instance, PyObject*) {
  if (instance == nullptr || instance == Py_None ||
      Fields(self).target->cache == nullptr) {
    return Py_NewRef(self);
  }
  return Entry([&] {
    static LazyAttr bound_class("_function.function", "BoundFunction");
    const nb::object id = Own(PyLong_FromVoidPtr(instance));
    nb::object method =
        nb::borrow(PyDict_GetItem(Fields(self).methods, id.ptr()));
    if (!method)
      method = nb::handle(self).attr("_add_method")(nb::handle(instance));
    auto* const type = reinterpret_cast<PyTypeObject*>((*bound_class).ptr());
    nb::object bound = Own(type->tp_alloc(type, 0));
    auto* const fields = reinterpret_cast<Bound*>(bound.ptr());
    fields->call = CallBound;
    fields->function = method.release().ptr();
    fields->instance = Py_NewRef(instance);
    return bound;
  });
}

int TraverseBound(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(reinterpret_cast<Bound*>(self)->function);
  Py_VISIT(reinterpret_cast<Bound*>(self)->instance);
  return 0;
}

void DeleteBound(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  Py_CLEAR(reinterpret_cast<Bound*>(self)->function);
  Py_CLEAR(reinterpret_cast<Bound*>(self)->instance);
  type->tp_free(self);
  Py_DECREF(type);
}

Dispatcher& Checked(nb::handle object) {
  if (!PyObject_TypeCheck(object.ptr(), dispatcher_type)) {
    Raise(TypeError("expected a traced function"));
  }
  return Fields(object.ptr());
}

void SetParameters(nb::handle object, nb::tuple names, nb::dict defaults,
                   Py_ssize_t positional_only, Py_ssize_t positional,
                   bool takes_more_positional, bool takes_more_keywords) {
  Dispatcher& self = Checked(object);
  nb::list values;
  for (nb::handle name : names)
    values.append(defaults.attr("get")(name, names));
  ClearDispatcher(object.ptr());
  self.defaults = nb::tuple(values).release().ptr();
  self.names = names.release().ptr();
  self.positional_only = positional_only;
  self.positional = positional;
  self.takes_more_positional = takes_more_positional;
  self.takes_more_keywords = takes_more_keywords;
}

void AddTypes(nb::module_& module) {
  constexpr auto kFlags =
      Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL;
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Dispatcher, call),
       READONLY},
      {"_methods", T_OBJECT, offsetof(Dispatcher, methods), READONLY},
      {"_reads", T_OBJECT, offsetof(Dispatcher, reads), READONLY},
      {"_calls", T_PYSSIZET, offsetof(Dispatcher, calls), READONLY},
      {}};
  dispatcher_type = AddType(
      module, "tracefn._core.Dispatcher", sizeof(Dispatcher), kFlags,
      {Slot(Py_tp_new, NewDispatcher), Slot(Py_tp_descr_get, GetMethod),
       Slot(Py_tp_dealloc, DeleteDispatcher),
       Slot(Py_tp_traverse, TraverseDispatcher),
       Slot(Py_tp_clear, ClearDispatcher), Slot(Py_tp_call, PyVectorcall_Call),
       Slot(Py_tp_members, members)});
  static PyMemberDef bound_members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Bound, call), READONLY},
      {"_function", T_OBJECT, offsetof(Bound, function), READONLY},
      {"__self__", T_OBJECT, offsetof(Bound, instance), READONLY},
      {}};
  AddType(
      module, "tracefn._core.Bound", sizeof(Bound),
      kFlags | Py_TPFLAGS_DISALLOW_INSTANTIATION,
      {Slot(Py_tp_dealloc, DeleteBound), Slot(Py_tp_traverse, TraverseBound),
       Slot(Py_tp_call, PyVectorcall_Call),
       Slot(Py_tp_members, bound_members)});
}

}  // namespace

void BindDispatcher(nb::module_& module) {
  AddTypes(module);
  // Before Python 3.12, a class statement does not inherit the flag.
  module.def("keep_vectorcall", [](nb::type_object type) {
    auto* const fields = reinterpret_cast<PyTypeObject*>(type.ptr());
    if (fields->tp_vectorcall_offset > 0)
      fields->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    return type;
  });
  module.def("set_detour", [](bool on) { detour = on; });
  module.def("set_parameters", SetParameters);
  module.def("set_cache", [](nb::handle object, nb::handle cache) {
    Dispatcher& self = Checked(object);
    if (self.cache_owner != nullptr)
      Raise(TypeError("the cache is already set"));
    self.target->cache = nb::cast<Function*>(cache);
    self.cache_owner = cache.inc_ref().ptr();
  });
  module.def("set_trace",
             [](nb::handle object, const TraceRef& trace, nb::bytes structure,
                int packing, bool has_callbacks) {
               Target& target = *Checked(object).target;
               if (target.function != nullptr) return;
               target = {nullptr, trace.function, std::string(View(structure)),
                         static_cast<Packing>(packing), has_callbacks};
             });
  // No call has this structure, so each goes to Python from now on.
  module.def("forget_structure", [](nb::handle concrete) {
    Checked(concrete).target->structure = "?";
  });
  module.def("run", [](nb::handle concrete, nb::handle tensors) {
    if (Checked(concrete).target->function == nullptr) {
      Raise(FailedPrecondition("the function is still being traced"));
    }
    const Values values = ToValues(tensors);
    absl::InlinedVector<const Value*, 8> references;
    for (const Value& value : values) references.push_back(&value);
    return Run(concrete.ptr(), references);
  });
  module.def("encode", [](nb::tuple arguments, nb::dict keywords) {
    CallKey key;
    for (nb::handle argument : arguments) key.Add(argument.ptr());
    for (auto [name, value] : keywords) key.AddKeyword(name.ptr(), value.ptr());
    return nb::bytes(key.structure().data(), key.structure().size());
  });
  module.def("encode_reads", [](nb::tuple reads) {
    CallKey key;
    key.AddReads(reads.ptr());
    return nb::bytes(key.structure().data(), key.structure().size());
  });
  module.def("digest", [](nb::handle memory) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(memory.ptr(), &buffer, PyBUF_SIMPLE) < 0) {
      nb::raise_python_error();
    }
    const size_t hash = absl::HashOf(
        std::string_view(static_cast<const char*>(buffer.buf), buffer.len));
    PyBuffer_Release(&buffer);
    return static_cast<int64_t>(hash);
  });
}

}  // namespace tfn::python

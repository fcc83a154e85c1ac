// What tracefn/_values/tables.py needs of core/ops/lookup beyond its builders.

#include "frontends/python/native/tables.h"

#include "core/ops/lookup/lookup.h"
#include "frontends/python/native/convert.h"

namespace tfn::python {
namespace {

const Table& TableOf(nb::handle object) {
  const Value handle = Convert(object.ptr());
  if (!handle.is_eager()) Raise(TypeError("expected a table's handle"));
  return *Take(handle.tensor().checked_object<Table>());
}

nb::object New(int kind, nb::handle key_dtype, nb::handle value_dtype,
               nb::handle value_shape, nb::handle markers, int64_t buckets) {
  const PartialShape shape = ToShape(value_shape);
  if (!shape.is_known())
    Raise(ValueError(
        "the shape of a table's default value must be known, but is ", shape));
  Values keys = ToValues(markers);
  keys.resize(2);
  return Wrap(NewTable({.kind = static_cast<Table::Kind>(kind),
                        .key_dtype = ToDType(key_dtype),
                        .value_dtype = ToDType(value_dtype),
                        .value_shape = shape.dims(),
                        .initial_buckets = buckets},
                       keys[0], keys[1]));
}

// The arguments of New.
nb::object TypeOf(nb::handle handle) {
  const Table::Type& type = TableOf(handle).type();
  nb::list shape;
  for (const int64_t size : type.value_shape) shape.append(size);
  return nb::make_tuple(
      static_cast<int>(type.kind), FromDType(type.key_dtype),
      FromDType(type.value_dtype), shape,
      WrapAll(type.empty_key ? Values{type.empty_key, type.deleted_key}
                             : Values()),
      type.initial_buckets);
}

}  // namespace

void BindTables(nb::module_& module) {
  module.def("new_table", New);
  module.def("table_type", TypeOf);
  module.def("table_id", [](nb::handle tensor) -> uint64_t {
    const Value value = Convert(tensor.ptr());
    const Table* const table =
        value.is_eager() ? value.tensor().object_if<Table>() : nullptr;
    return table != nullptr ? table->id() : 0;
  });
  module.def("table_entries", [](nb::handle handle) {
    const Table& table = TableOf(handle);
    if (!table.is_filled()) return nb::list();
    const Table::Entries entries = Take(table.List());
    return WrapAll({entries.keys, entries.values});
  });
  module.def("export_table", [](nb::handle handle) {
    return WrapAll(
        Take(ExportTable(Convert(handle.ptr()), TableOf(handle).type())));
  });
  module.def("fill_table",
             [](nb::handle handle, nb::handle keys, nb::handle values) {
               Check(FillTable(Convert(handle.ptr()), Convert(keys.ptr()),
                               Convert(values.ptr())));
             });
  module.def("fill_table_from_file",
             [](nb::handle handle, const nb::bytes& path, int64_t key_index,
                int64_t value_index, int64_t size, const nb::bytes& delimiter,
                int64_t offset) {
               Check(FillTable(Convert(handle.ptr()),
                               {std::string(View(path)), key_index, value_index,
                                size, std::string(View(delimiter)), offset}));
             });
}

}  // namespace tfn::python

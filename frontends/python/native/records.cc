#include "frontends/python/native/records.h"

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>

#include "core/formats/tf_record.h"

namespace tfn::python {
namespace {

std::unique_ptr<RecordWriter> Open(const nb::bytes& path,
                                   std::string_view compression, int level,
                                   int window_bits, int memory_level,
                                   int strategy) {
  return Take(RecordWriter::Open(
      View(path), {Take(ParseCompression(compression)), level, window_bits,
                   memory_level, strategy}));
}

}  // namespace

// The GIL stays held, and keeps threads that share a writer apart.
void BindRecords(nb::module_& module) {
  nb::class_<RecordWriter>(module, "RecordWriter")
      .def("write",
           [](RecordWriter& self, const nb::bytes& record) {
             Check(self.Write(View(record)));
           })
      .def("flush", [](RecordWriter& self) { Check(self.Flush()); })
      .def("close", [](RecordWriter& self) { Check(self.Close()); });
  module.def("open_record_writer", Open);
}

}  // namespace tfn::python

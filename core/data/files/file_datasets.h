// The datasets that read files. See core/data/builders.h on their handles.
//
// `filenames` are strings of any shape, whose files are read in turn.
// `compression` is the scalar "", "GZIP" or "ZLIB". After an error that spoils
// a file, an iterator goes on with the next file.

#ifndef CORE_DATA_FILES_FILE_DATASETS_H_
#define CORE_DATA_FILES_FILE_DATASETS_H_

#include <string_view>

#include "core/ops/kit/builder.h"

namespace tfn::data {

// The elements of these three are scalar strings.
Value TFRecordDataset(const Aux& filenames, const Aux& compression);
Value TextLineDataset(const Aux& filenames, const Aux& compression);
Value FixedLengthRecordDataset(const Aux& filenames, const Aux& compression,
                               const Aux& header_bytes, const Aux& record_bytes,
                               const Aux& footer_bytes);

// An element has a scalar for each of `defaults`. See CsvColumns in
// core/formats/csv_columns.h on those and the last three.
Value CsvDataset(const Aux& filenames, const Aux& compression, AuxSpan defaults,
                 bool has_header, std::string_view delimiter, bool has_quotes,
                 std::string_view missing, DimsView selected,
                 DimsView excluded);

}  // namespace tfn::data

#endif  // CORE_DATA_FILES_FILE_DATASETS_H_

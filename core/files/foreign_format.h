// Names the files that people mistake for the ones that tracefn reads.

#ifndef CORE_FILES_FOREIGN_FORMAT_H_
#define CORE_FILES_FOREIGN_FORMAT_H_

#include <cstddef>
#include <string_view>

namespace tfn {

// ForeignFormat looks no further into a file.
inline constexpr size_t kTellingBytes = 4096;

inline constexpr std::string_view kModelInChunks =
    "a model in chunks (.cpb), which tracefn cannot read. Have TensorFlow save "
    "it without `experimental_image_format`, with large tensors in variables";

// A description to follow "it is", like "a TFLite model". It is empty for any
// GraphDef or SavedModel, and for bytes of no known kind.
std::string_view ForeignFormat(std::string_view bytes);

// The same for the file at `path`, or for a folder that Keras wrote.
std::string_view ForeignFormatAt(std::string_view path);

}  // namespace tfn

#endif  // CORE_FILES_FOREIGN_FORMAT_H_

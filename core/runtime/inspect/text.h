// Makes text for people out of names, which may hold any bytes, and of figures.

#ifndef CORE_RUNTIME_INSPECT_TEXT_H_
#define CORE_RUNTIME_INSPECT_TEXT_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tfn {

// Takes one character from the front of `text`, which is not empty. If it does
// not start with valid UTF-8, takes one byte and gives nothing.
std::optional<char32_t> TakeCodePoint(std::string_view& text);

// One line of valid UTF-8 that XML can hold and that no terminal obeys. Control
// characters and stray bytes are spelt out, as \n or \xff. Of more than
// `max_characters`, the middle is left out.
std::string Printable(std::string_view text,
                      size_t max_characters = std::string_view::npos);

// What follows the last slash.
std::string_view BaseName(std::string_view path);

std::string DurationText(double seconds);  // "1.25 ms".

}  // namespace tfn

#endif  // CORE_RUNTIME_INSPECT_TEXT_H_

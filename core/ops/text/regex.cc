// Regular expressions, in the syntax of RE2, which never backtracks.

#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/ops/text/text.h"
#include "core/tensor/memory_limit.h"
#include "core/threads/mutex.h"
#include "core/trace/expand_context.h"
#include "re2/re2.h"

namespace tfn::strings {
namespace {

using Pattern = std::shared_ptr<const RE2>;

absl::StatusOr<Pattern> Compiled(const std::string& source) {
  // RE2 holds each to 8 MiB, and most take a few KiB.
  constexpr size_t kMostKept = 64;
  static auto* const mutex = new Mutex;
  static auto* const kept = new absl::flat_hash_map<std::string, Pattern>;
  if (const std::scoped_lock lock(*mutex); kept->contains(source))
    return kept->at(source);
  Pattern pattern = std::make_shared<const RE2>(source, RE2::Quiet);
  if (!pattern->ok()) {
    return InvalidArgument("the pattern ", Excerpt(source),
                           " is not valid in RE2: ", pattern->error());
  }
  const std::scoped_lock lock(*mutex);
  if (kept->size() == kMostKept) kept->clear();
  kept->emplace(source, pattern);
  return pattern;
}

absl::Status RunFullMatch(HostOp& c) {
  TFN_ASSIGN_OR_RETURN(const Pattern pattern,
                       Compiled(c.scalar<std::string>(1)));
  return c.Map<std::string, bool>([&](const std::string& text, bool& matches) {
    matches = RE2::FullMatch(text, *pattern);
  });
}

absl::Status RunReplace(HostOp& c) {
  TFN_ASSIGN_OR_RETURN(const Pattern pattern,
                       Compiled(c.scalar<std::string>(1)));
  const auto& rewrite = c.scalar<std::string>(2);
  if (std::string why; !pattern->CheckRewriteString(rewrite, &why))
    return InvalidArgument("cannot rewrite with ", Excerpt(rewrite), ": ", why);
  const bool is_global = c.attr<bool>("replace_global");
  return c.Map<std::string, std::string>(
      [&](const std::string& text, std::string& out) {
        // RE2 cannot be stopped, so there must be room for a match at each
        // byte.
        if (size_t most = 0;
            __builtin_mul_overflow(text.size() + 1, rewrite.size(), &most) ||
            !HasRoomFor(most)) {
          return OutOfMemory("what a pattern may be replaced by");
        }
        out = text;
        if (is_global) {
          RE2::GlobalReplace(&out, *pattern, rewrite);
        } else {
          RE2::Replace(&out, *pattern, rewrite);
        }
        return c.Reserve(std::ssize(out));
      });
}

Value TextOf(const ExpandContext& c, std::string_view attr) {
  return Constant(Tensor::Scalar(c.attr<std::string>(attr)));
}

const Registration kRegistration([] {
  DefineEachElement(
      {.name = "RegexFullMatch",
       .signature = "input: string, pattern: string -> output: bool"},
      RunFullMatch);
  DefineEachElement({.name = "RegexReplace",
                     .signature = "input: string, pattern: string, rewrite: "
                                  "string -> output: string",
                     .attrs = {{"replace_global", true}}},
                    RunReplace);
  RegisterExpansion({.name = "StaticRegexFullMatch",
                     .signature = "input: string -> output: bool",
                     .attrs = {{"pattern", AttrKind::kString}}},
                    [](const ExpandContext& c) {
                      return Apply("RegexFullMatch",
                                   {c[0], TextOf(c, "pattern")});
                    });
  RegisterExpansion({.name = "StaticRegexReplace",
                     .signature = "input: string -> output: string",
                     .attrs = {{"pattern", AttrKind::kString},
                               {"rewrite", AttrKind::kString},
                               {"replace_global", true}}},
                    [](const ExpandContext& c) {
                      return Apply(
                          "RegexReplace",
                          {c[0], TextOf(c, "pattern"), TextOf(c, "rewrite")},
                          {{"replace_global", c.attr<bool>("replace_global")}});
                    });
  RegisterApi(
      {.names = "tf.strings.regex_full_match",
       .parameters = "input, pattern, name=None",
       .doc = "Whether all of each string matches `pattern`, in the syntax of "
              "RE2.",
       .example = "tf.strings.regex_full_match(['ab', 'abc'], 'a.') -> [True, "
                  "False]"},
      [](const Convertible& x, const Aux& pattern) {
        return Apply("RegexFullMatch", {Strings(x), pattern});
      });
  RegisterApi(
      {.names = "tf.strings.regex_replace",
       .parameters = "input, pattern, rewrite, replace_global=True, name=None",
       .doc = "Each string with `rewrite` in place of each match of `pattern`, "
              "or of only the first.\n\nIn `rewrite`, a backslash and a digit "
              "stand for what that group matched.",
       .example = "tf.strings.regex_replace(['a1b22'], '[0-9]+', '#') -> "
                  "[b'a#b#']"},
      [](const Convertible& x, const Aux& pattern, const Aux& rewrite,
         bool is_global) {
        return Apply("RegexReplace", {Strings(x), pattern, rewrite},
                     {{"replace_global", is_global}});
      });
});

}  // namespace
}  // namespace tfn::strings

#include "frontends/cli/feeds.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/files/file.h"
#include "core/ops/array/array.h"
#include "core/ops/state/effects.h"
#include "frontends/cli/values/convert.h"
#include "frontends/cli/values/files.h"
#include "frontends/cli/values/json_values.h"
#include "frontends/cli/values/literal.h"
#include "frontends/cli/values/words.h"

namespace tfn::cli {
namespace {

namespace fs = std::filesystem;

bool IsFile(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored) && !fs::is_directory(path, ignored);
}

// So that a mistyped name is not fed as text.
bool LooksLikePath(const std::string& text) {
  if (text == kStandardInput || HasKnownExtension(text)) return true;
  if (text.find_first_of(" \t\n") != std::string::npos) return false;
  const std::string extension = ExtensionOf(text);
  if (extension.size() >= 3 && extension.size() <= 5 &&
      absl::ascii_isalpha(extension[1]) &&
      std::all_of(extension.begin() + 1, extension.end(),
                  absl::ascii_isalnum) &&
      text.find_first_of("@,:") == std::string::npos) {
    return true;
  }
  std::error_code ignored;
  return absl::StrContains(text, '/') &&
         (text[0] == '~' || fs::is_directory(FolderOf(text), ignored));
}

// Sets the file and the part that `value` names, if it names a file.
bool FindFile(const std::string& value, Request& request) {
  if (IsNumberOrBool(value) || IsEnclosed(value)) return false;
  request.file = value;
  if (const size_t open = value.rfind('[');
      open != std::string::npos && value.ends_with(']') && !IsFile(value)) {
    request.file.resize(open);
    request.part = value.substr(open + 1, value.size() - open - 2);
  }
  return IsFile(request.file) || LooksLikePath(request.file);
}

absl::StatusOr<Sources> ReadFileSources(const Request& request,
                                        const LoadLimits& limits,
                                        MediaOptions& media) {
  absl::StatusOr<std::string> bytes = ReadFile(
      request.file == kStandardInput ? "/dev/stdin" : request.file, limits);
  if (absl::IsNotFound(bytes.status())) {
    return absl::NotFoundError(absl::StrCat(
        bytes.status().message(), ". If it is text and no file, write '\"",
        request.file, "\"'."));
  }
  TFN_RETURN_IF_ERROR(bytes.status());
  absl::StatusOr<Sources> sources =
      ReadSources(*std::move(bytes), request, limits, media);
  TFN_RETURN_IF_ERROR(
      Prefixed("cannot read " + request.file, sources.status()));
  return sources;
}

absl::StatusOr<Sources> LiteralSources(const std::string& value,
                                       const Request& request) {
  if (request.input.empty() && value.starts_with('{')) {
    absl::StatusOr<Sources> sources =
        ReadJson(value, {.inputs = request.inputs});
    TFN_RETURN_IF_ERROR(
        Prefixed("cannot read " + Shown(value), sources.status()));
    return sources;
  }
  const auto read = [value](const TensorSpec& spec) -> absl::StatusOr<Tensor> {
    TFN_ASSIGN_OR_RETURN(const Tensor tensor, ParseLiteral(value, spec.dtype));
    return FitArray(tensor, spec);
  };
  return Sources{{request.input, read}};
}

// The name, which may be empty, and the value.
std::pair<std::string, std::string> SplitArgument(const std::string& argument) {
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || IsFile(argument) ||
      argument.find_first_of("[{\"'") == 0) {
    return {"", argument};
  }
  return {argument.substr(0, equals), argument.substr(equals + 1)};
}

absl::StatusOr<Tensor> MakeUp(const std::string& input,
                              const TensorSpec& spec) {
  if (!spec.shape.has_rank()) {
    return InvalidArgument("the model does not give the shape of `", input,
                           "`. Use --shape or --input.");
  }
  Dims shape = spec.shape.dims();
  std::ranges::replace(shape, kUnknown, 1);
  if (!IsIn(spec.dtype, kData)) {
    return InvalidArgument("cannot make up a ", spec.dtype);
  }
  if (!IsInexact(spec.dtype)) return Tensor::Zeros(spec.dtype, shape);
  const DType part = RealDTypeOf(spec.dtype);
  Dims parts = shape;
  if (part != spec.dtype) parts.push_back(2);
  TFN_ASSIGN_OR_RETURN(
      const Tensor numbers,
      RandomUniform(parts, Constant(part, 0), Constant(part, 1), /*seed=*/0)
          .ToHost());
  return numbers.View(spec.dtype, shape);
}

absl::StatusOr<Tensor> ReadPiece(const Feed::Piece& piece,
                                 const std::string& input,
                                 const TensorSpec& spec) {
  absl::StatusOr<Tensor> value = piece.read(spec);
  if (!value.ok()) {
    return Prefixed(piece.is_file ? absl::StrCat("cannot feed `", input,
                                                 "` from ", piece.origin)
                                  : "cannot read the value of `" + input + "`",
                    value.status());
  }
  if (spec.Covers(*value)) return value;
  return InvalidArgument("the input `", input, "` must be ", spec.ToString(),
                         ", but ",
                         piece.is_file ? piece.origin + " holds " : "is ",
                         TensorSpec::Of(*value).ToString());
}

absl::StatusOr<Tensor> ReadBatch(const std::vector<Feed::Piece>& pieces,
                                 const std::string& input, TensorSpec spec) {
  if (spec.shape.rank() < 1) {
    return InvalidArgument("the input `", input, "` is given ", pieces.size(),
                           " times, but ", spec.ToString(),
                           " has no axis for a batch");
  }
  Dims one = spec.shape.dims();
  one[0] = 1;
  spec.shape = one;
  Values examples;
  for (const Feed::Piece& piece : pieces) {
    TFN_ASSIGN_OR_RETURN(const Tensor example, ReadPiece(piece, input, spec));
    spec.shape = example.shape();  // The rest must be like the first.
    examples.emplace_back(example);
  }
  return Concat(examples, 0).ToHost();
}

}  // namespace

absl::StatusOr<Tensor> Feed::Get(const std::string& input,
                                 const TensorSpec& spec) const {
  const auto misfit = [&](const std::string& given) {
    return InvalidArgument("the input `", input, "` must be ", spec.ToString(),
                           ", but is ", given);
  };
  TensorSpec wanted = spec;
  if (shape) {
    const std::optional<PartialShape> both = spec.shape.Intersect(*shape);
    if (!both) return misfit("given the shape " + ShapeText(*shape));
    wanted.shape = *both;
  }
  TFN_ASSIGN_OR_RETURN(Tensor value, pieces.empty() ? MakeUp(input, wanted)
                                     : pieces.size() == 1
                                         ? ReadPiece(pieces[0], input, wanted)
                                         : ReadBatch(pieces, input, wanted));
  if (wanted.Covers(value)) return value;
  return misfit(TensorSpec::Of(value).ToString());
}

Feed& FeedFor(const std::string& name, std::vector<Feed>& feeds) {
  const auto found = std::ranges::find_if(
      feeds, [&](const Feed& feed) { return IsSameInput(feed.name, name); });
  return found != feeds.end() ? *found : feeds.emplace_back(Feed{name});
}

absl::StatusOr<std::vector<Feed>> ReadFeeds(
    const std::vector<std::string>& arguments, const LoadLimits& limits,
    MediaOptions& media,
    absl::FunctionRef<absl::StatusOr<std::vector<std::string>>()> own_inputs) {
  // To find them is work, and a failure matters only if they are needed.
  std::optional<absl::StatusOr<std::vector<std::string>>> all;
  std::vector<Feed> feeds;
  std::map<std::string, size_t> places;  // A file may have very many names.
  std::vector<Feed::Piece> nameless;
  for (const std::string& argument : arguments) {
    const auto [name, value] = SplitArgument(argument);
    if (value.empty()) {
      return InvalidArgument("--input ", argument,
                             ": expected a file or value");
    }
    Request request = {.input = name};
    if (name.empty()) {
      if (!all) all = own_inputs();
      if (all->ok()) request.inputs = **all;
    }
    const bool is_file = FindFile(value, request);
    TFN_ASSIGN_OR_RETURN(Sources sources,
                         is_file ? ReadFileSources(request, limits, media)
                                 : LiteralSources(value, request));
    for (Source& source : sources) {
      Feed::Piece piece = {value, is_file, std::move(source.read)};
      if (source.input.empty()) {
        nameless.push_back(std::move(piece));
        continue;
      }
      const auto [place, is_new] = places.try_emplace(
          std::string(absl::StripSuffix(source.input, ":0")), feeds.size());
      if (is_new) feeds.push_back({source.input});
      feeds[place->second].pieces.push_back(std::move(piece));
    }
  }
  for (Feed::Piece& piece : nameless) {
    TFN_RETURN_IF_ERROR(all->status());
    // An only input takes them all, as a batch.
    const auto next = std::ranges::find_if(**all, [&](const std::string& name) {
      return (*all)->size() == 1 || FeedFor(name, feeds).pieces.empty();
    });
    if (next == (*all)->end()) {
      return InvalidArgument("no input is left for ", piece.origin,
                             ". The model's inputs are ", Listed(**all),
                             ". For a batch, name the input each time.");
    }
    FeedFor(*next, feeds).pieces.push_back(std::move(piece));
  }
  return feeds;
}

absl::Status SetShape(const std::string& argument, std::vector<Feed>& feeds) {
  const size_t equals = argument.find('=');
  bool fits = equals != std::string::npos && equals > 0;
  Dims shape;
  for (std::string_view size :
       absl::StrSplit(std::string_view(argument).substr(equals + 1),
                      absl::ByAnyChar(",x[] "), absl::SkipEmpty())) {
    fits &= absl::SimpleAtoi(size, &shape.emplace_back());
  }
  Dims least = shape;
  std::ranges::replace(least, kUnknown, 1);
  if (!fits || !CheckShape(least).ok()) {
    return InvalidArgument("--shape ", argument,
                           ": expected NAME=SIZE,SIZE,...");
  }
  FeedFor(argument.substr(0, equals), feeds).shape = shape;
  return absl::OkStatus();
}

}  // namespace tfn::cli

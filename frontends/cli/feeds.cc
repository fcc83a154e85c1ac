#include "frontends/cli/feeds.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/ops/state/effects.h"
#include "core/serialize/files/file.h"
#include "frontends/cli/convert.h"
#include "frontends/cli/literal.h"
#include "frontends/cli/npy.h"
#include "frontends/cli/npz.h"

namespace tfn::cli {
namespace {

bool Exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

std::string Listed(const std::vector<std::string>& names) {
  return names.empty() ? "none" : "`" + absl::StrJoin(names, "`, `") + "`";
}

// The arrays of an archive for the input `name`, or for all if that is empty.
absl::StatusOr<std::vector<NamedTensor>> ReadArchive(std::string_view bytes,
                                                     const std::string& name,
                                                     std::string key,
                                                     const LoadLimits& limits) {
  TFN_ASSIGN_OR_RETURN(const NpzReader archive, NpzReader::Open(bytes));
  const std::vector<std::string>& keys = archive.names();
  if (key.empty() && !name.empty()) key = keys.size() == 1 ? keys[0] : name;
  std::vector<size_t> indices;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (key.empty() || keys[i] == key) indices.push_back(i);
  }
  TFN_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors,
                       archive.Read(indices, limits));
  std::vector<NamedTensor> arrays;
  for (const size_t i : indices) {
    // NumPy numbers the arrays that it is given no names for.
    const bool is_named = key.empty() && keys[i] != absl::StrCat("arr_", i);
    arrays.push_back({is_named ? keys[i] : name, tensors[arrays.size()]});
  }
  if (key.empty() || !arrays.empty()) return arrays;
  return InvalidArgument("it has no array `", key, "`, only ", Listed(keys),
                         ". Choose one as in FILE.npz[ARRAY].");
}

absl::StatusOr<std::vector<NamedTensor>> ReadArrays(const std::string& name,
                                                    std::string path,
                                                    const LoadLimits& limits) {
  std::string key;
  if (const size_t open = path.rfind('[');
      open != std::string::npos && path.ends_with(']') && !Exists(path)) {
    key = path.substr(open + 1, path.size() - open - 2);
    path.resize(open);
  }
  TFN_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, limits));
  const auto read = [&]() -> absl::StatusOr<std::vector<NamedTensor>> {
    if (IsNpz(bytes)) return ReadArchive(bytes, name, key, limits);
    if (!key.empty()) return InvalidArgument("it is no .npz file");
    TFN_ASSIGN_OR_RETURN(Tensor tensor, ParseNpy(bytes, limits));
    return std::vector<NamedTensor>{{name, std::move(tensor)}};
  };
  absl::StatusOr<std::vector<NamedTensor>> arrays = read();
  if (arrays.ok()) return arrays;
  return Prefixed("cannot read " + path, arrays.status());
}

absl::StatusOr<Tensor> MakeUp(const std::string& input, const TensorSpec& spec,
                              const std::optional<Dims>& given) {
  if (!given && !spec.shape.has_rank()) {
    return InvalidArgument("the model does not give the shape of `", input,
                           "`. Use --shape or --input.");
  }
  Dims shape = given.value_or(spec.shape.dims());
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

}  // namespace

absl::StatusOr<Tensor> Feed::Get(const std::string& input,
                                 const TensorSpec& spec) const {
  absl::StatusOr<Tensor> value = tensor;
  if (origin.empty()) {
    TFN_ASSIGN_OR_RETURN(value, MakeUp(input, spec, shape));
  } else if (!tensor) {
    value = ParseLiteral(origin, spec.dtype);
    TFN_RETURN_IF_ERROR(
        Prefixed("cannot read the value of `" + input + "`", value.status()));
  } else if (tensor.dtype() != spec.dtype && IsPlain(tensor.dtype()) &&
             IsPlain(spec.dtype) &&
             spec.shape.Covers(DimsView(tensor.shape()))) {
    value = ConvertArray(tensor, spec.dtype);
    TFN_RETURN_IF_ERROR(
        Prefixed(absl::StrCat("cannot feed `", input, "` from ", origin),
                 value.status()));
  }
  if (spec.Covers(*value)) return value;
  return InvalidArgument("the input `", input, "` must be ", spec.ToString(),
                         ", but ", tensor ? origin + " holds " : "is ",
                         TensorSpec::Of(*value).ToString());
}

absl::StatusOr<std::vector<Feed>> ReadFeeds(
    const std::vector<std::string>& arguments, const LoadLimits& limits,
    absl::FunctionRef<absl::StatusOr<std::vector<std::string>>()> own_inputs) {
  std::vector<Feed> feeds;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    const bool is_named = equals != std::string::npos && !Exists(argument) &&
                          !LooksLikeLiteral(argument);
    const std::string name = is_named ? argument.substr(0, equals) : "";
    const std::string source = argument.substr(is_named ? equals + 1 : 0);
    if (source.empty()) {
      return InvalidArgument("--input ", argument,
                             ": expected a file or value");
    }
    if (LooksLikeLiteral(source)) {
      feeds.push_back({name, source});
      continue;
    }
    TFN_ASSIGN_OR_RETURN(std::vector<NamedTensor> arrays,
                         ReadArrays(name, source, limits));
    for (NamedTensor& array : arrays) {
      feeds.push_back({std::move(array.name), source, std::move(array.tensor)});
    }
  }
  if (std::ranges::count(feeds, "", &Feed::name) == 0) return feeds;

  TFN_ASSIGN_OR_RETURN(const std::vector<std::string> all, own_inputs());
  std::vector<std::string> free = all;
  for (const Feed& feed : feeds) {
    std::erase(free, absl::StripSuffix(feed.name, ":0"));
  }
  auto next = free.begin();
  for (Feed& feed : feeds) {
    if (!feed.name.empty()) continue;
    if (next == free.end()) {
      return InvalidArgument("no input is left for ", feed.origin,
                             ". The model's inputs are ", Listed(all), ".");
    }
    feed.name = *next++;
  }
  return feeds;
}

absl::StatusOr<Feed> MadeUpFeed(const std::string& argument) {
  const size_t equals = argument.find('=');
  Feed feed = {.name = argument.substr(0, equals), .shape = Dims()};
  bool fits = equals != std::string::npos && equals > 0;
  for (std::string_view size :
       absl::StrSplit(std::string_view(argument).substr(equals + 1),
                      absl::ByAnyChar(",x[] "), absl::SkipEmpty())) {
    fits &= absl::SimpleAtoi(size, &feed.shape->emplace_back());
  }
  if (fits && CheckShape(*feed.shape).ok()) return feed;
  return InvalidArgument("--shape ", argument, ": expected NAME=SIZE,SIZE,...");
}

}  // namespace tfn::cli

// Ops that put features into buckets: strings by a hash, numbers by size.

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "core/ops/text/hashes.h"
#include "core/ops/text/text.h"
#include "core/trace/expand_context.h"

namespace tfn::strings {
namespace {

template <typename Hash>
absl::Status HashToBuckets(HostOp& c, const Hash& hash) {
  const int64_t count = c.attr<int64_t>("num_buckets");
  if (count < 1)
    return InvalidArgument("`num_buckets` must be positive, but is ", count);
  return c.Map<std::string, int64_t>([&](const std::string& text, int64_t& to) {
    to = static_cast<int64_t>(hash(text) % static_cast<uint64_t>(count));
  });
}

absl::Status RunStrongHash(HostOp& c) {
  const auto& key = c.attr<Dims>("key");
  if (key.size() != 2)
    return InvalidArgument("`key` must be two numbers, but is ", ListText(key));
  return HashToBuckets(
      c, [&](std::string_view text) { return SipHash(key, text); });
}

absl::Status InferFingerprint(InferContext& c) {
  TFN_RETURN_IF_ERROR(c.CheckScalar(1));
  if (c.shape(0).rank() == 0)
    return InvalidArgument("`data` needs an axis, but is a scalar");
  return c.Output(Dims{c.shape(0).dim(0), sizeof(uint64_t)});
}

absl::Status RunFingerprint(HostOp& c) {
  if (const auto& method = c.scalar<std::string>(1); method != "farmhash64") {
    return InvalidArgument("`method` must be \"farmhash64\", but is ",
                           Excerpt(method));
  }
  const Tensor& data = c.input(0);
  TFN_ASSIGN_OR_RETURN(const auto out,
                       c.Allocate<uint8_t>(0, c.inferred().shape.dims()));
  const int64_t width = NumElements(DimsView(data.shape()).subspan(1));
  // A row of several strings is hashed as the row of their hashes.
  const bool is_text = data.dtype() == DType::kString;
  std::vector<uint64_t> hashes;
  if (is_text) {
    for (const std::string& text : c.strings(0)) {
      TFN_RETURN_IF_ERROR(c.Step(std::ssize(text) + 1));
      hashes.push_back(FarmHash(text));
    }
  }
  const auto* const bytes =
      static_cast<const char*>(is_text ? hashes.data() : data.raw());
  const size_t size =
      width * (is_text ? sizeof(uint64_t) : SizeOf(data.dtype()));
  for (int64_t row = 0; row < data.shape()[0]; ++row) {
    TFN_RETURN_IF_ERROR(c.Step(width + 1));
    const uint64_t hash = is_text && width == 1
                              ? hashes[row]
                              : FarmHash({bytes + row * size, size});
    std::memcpy(&out[row * sizeof(hash)], &hash, sizeof(hash));
  }
  return absl::OkStatus();
}

// The boundaries are float32, and so integers are compared as that.
Expansion Bucketize(const ExpandContext& c) {
  const auto& given = c.attr<std::vector<double>>("boundaries");
  const std::vector<float> boundaries(given.begin(), given.end());
  if (!std::ranges::is_sorted(boundaries))
    return InvalidArgument("the boundaries must be in ascending order");
  const DType dtype =
      c[0].dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const Value sorted =
      Constant(Tensor::Of<float>({1, std::ssize(boundaries)}, boundaries));
  const Value row = Reshape(Cast(c[0], dtype), Dims{1, -1});
  return Reshape(Apply("UpperBound", {Cast(sorted, dtype), row}), Shape(c[0]));
}

const Registration kRegistration([] {
  const AttrDef buckets = {"num_buckets", AttrKind::kInt};
  DefineEachElement({.name = "StringToHashBucket",
                     .signature = "string_tensor: string -> output: int64",
                     .attrs = {buckets}},
                    [](HostOp& c) { return HashToBuckets(c, MurmurHash); });
  DefineEachElement({.name = "StringToHashBucketFast",
                     .signature = "input: string -> output: int64",
                     .attrs = {buckets}},
                    [](HostOp& c) { return HashToBuckets(c, FarmHash); });
  DefineEachElement({.name = "StringToHashBucketStrong",
                     .signature = "input: string -> output: int64",
                     .attrs = {buckets, {"key", AttrKind::kInts}}},
                    RunStrongHash);
  RegisterOp({
      .name = "Fingerprint",
      .signature = "data: T, method: string -> fingerprint: uint8",
      .infer = InferFingerprint,
      .run_on_host = HostKernel(RunFingerprint),
      .gradient = NoGradient,
      .batch = BatchFirstAxis(),
  });
  RegisterExpansion(
      {.name = "Bucketize",
       .signature = "input: T -> output: int32",
       .types = {{"T", kIndices | SetOf(DType::kFloat32, DType::kFloat64)}},
       .attrs = {{"boundaries", AttrKind::kFloats}}},
      Bucketize);

  RegisterApi({.names = "tf::string_to_hash_bucket tf.strings.to_hash_bucket",
               .parameters = "input, num_buckets, name=None",
               .doc = "The MurmurHash of each string, modulo `num_buckets`.",
               .example = "tf.strings.to_hash_bucket(['Hello'], 3) -> [2]"},
              [](const Convertible& x, int64_t count) {
                return Apply("StringToHashBucket", {Strings(x)},
                             {{"num_buckets", count}});
              });
  RegisterApi(
      {.names = "tf::string_to_hash_bucket_fast tf.strings.to_hash_bucket_fast",
       .parameters = "input, num_buckets, name=None",
       .doc = "The FarmHash fingerprint of each string, modulo `num_buckets`.",
       .example = "tf.strings.to_hash_bucket_fast(['Hello'], 3) -> [0]"},
      [](const Convertible& x, int64_t count) {
        return Apply("StringToHashBucketFast", {Strings(x)},
                     {{"num_buckets", count}});
      });
  RegisterApi(
      {.names =
           "tf::string_to_hash_bucket_strong tf.strings.to_hash_bucket_strong",
       .parameters = "input, num_buckets, key, name=None",
       .doc = "The SipHash of each string, modulo `num_buckets`. Without the "
              "`key` of two integers, nobody can choose strings that collide.",
       .example =
           "tf.strings.to_hash_bucket_strong(['Hello'], 3, [1, 2]) -> [2]"},
      [](const Convertible& x, int64_t count, DimsView key) {
        return Apply(
            "StringToHashBucketStrong", {Strings(x)},
            {{"num_buckets", count}, {"key", Dims(key.begin(), key.end())}});
      });
  RegisterApi(
      {.names = "tf.fingerprint",
       .parameters = "data, method='farmhash64', name=None",
       .doc = "The FarmHash fingerprint of each row of `data`, as 8 bytes.",
       .example = "tf.fingerprint(['a']) -> [[227, 117, 223, 182, 101, 66, 69, "
                  "179]]"},
      [](const Value& data, const Aux& method) {
        return Apply("Fingerprint", {data, method});
      });
});

}  // namespace
}  // namespace tfn::strings

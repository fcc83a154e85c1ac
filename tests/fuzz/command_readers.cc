#include "tests/fuzz/command_readers.h"

#include <cstdio>
#include <cstdlib>
#include <string>

#include "core/tensor/status.h"
#include "frontends/cli/values/files.h"
#include "frontends/cli/values/json_values.h"
#include "frontends/cli/values/literal.h"

namespace tfn::fuzz {
namespace {

absl::StatusOr<Tensor> ReadFirst(const std::string& bytes,
                                 const cli::Request& request,
                                 const TensorSpec& spec) {
  cli::MediaOptions media;
  TFN_ASSIGN_OR_RETURN(const cli::Sources sources,
                       cli::ReadSources(bytes, request, {}, media));
  return sources.at(0).read(spec);
}

void CheckReadsBack(const Tensor& tensor, const std::string& file) {
  // Only JSON keeps every string, and no format the shape of nothing. A second
  // large tensor might pass the memory limit.
  if (tensor.num_elements() == 0 || tensor.num_elements() > 1000 ||
      (tensor.dtype() == DType::kString && !file.ends_with(".json"))) {
    return;
  }
  const std::string bytes =
      cli::SerializeFile(file, {{"x", tensor}}, /*has_names=*/false, {})
          .value();
  const absl::StatusOr<Tensor> again =
      ReadFirst(bytes, {file, "x"}, TensorSpec::Of(tensor));
  // As text, in which all NaNs are one.
  if (again.ok() && cli::JsonOf(*again) == cli::JsonOf(tensor)) return;
  std::fprintf(stderr, "broken promise: this reads back: %s\n", bytes.c_str());
  std::abort();
}

absl::Status ReadAsEachDType(const cli::Reader& read, const std::string& file) {
  absl::Status status = InvalidArgument("it is no value of any dtype");
  for (const DType dtype :
       {DType::kBool, DType::kInt8, DType::kUInt64, DType::kFloat16,
        DType::kFloat64, DType::kComplex64, DType::kString}) {
    for (const PartialShape& shape : {PartialShape(), PartialShape::Scalar(),
                                      PartialShape::Of({kUnknown, 2, 2})}) {
      const absl::StatusOr<Tensor> tensor = read({dtype, shape});
      if (!tensor.ok()) continue;
      CheckReadsBack(*tensor, file);
      status = absl::OkStatus();
    }
  }
  return status;
}

absl::Status ReadAsFile(std::string_view input, const std::string& file) {
  const std::string bytes(input);
  ReadFirst(bytes, {file, "x", "y,x"}, {DType::kFloat32}).IgnoreError();
  return ReadAsEachDType(
      [&](const TensorSpec& spec) {
        return ReadFirst(bytes, {.file = file, .inputs = {"x", "y"}}, spec);
      },
      file);
}

}  // namespace

absl::Status ReadCommandCsv(std::string_view input) {
  return ReadAsFile(input, "a.csv");
}

absl::Status ReadCommandJson(std::string_view input) {
  cli::ReadJson(input, {"a.jsonl", "x"}).IgnoreError();
  return ReadAsFile(input, "a.json");
}

absl::Status ReadCommandLiteral(std::string_view input) {
  return ReadAsEachDType(
      [&](const TensorSpec& spec) {
        return cli::ParseLiteral(input, spec.dtype);
      },
      "a.json");
}

absl::Status ReadCommandText(std::string_view input) {
  return ReadAsFile(input, "a.txt");
}

}  // namespace tfn::fuzz

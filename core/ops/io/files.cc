// Ops that read, write and list files.

#include <glob.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/files/file.h"
#include "core/ops/kit/host_op.h"
#include "core/ops/kit/op_kit.h"
#include "core/tensor/memory_limit.h"

namespace tfn {
namespace {

absl::Status RunReadFile(HostOp& op) {
  const std::string& path = op.scalar<std::string>(0);
  TFN_ASSIGN_OR_RETURN(const auto file, InputFile::Open(path));
  TFN_RETURN_IF_ERROR(Prefixed(path, op.Reserve(file->size())));
  TFN_ASSIGN_OR_RETURN(const auto contents, op.Allocate<std::string>(0, {}));
  contents[0].resize(file->size());
  return file->Read(0, file->size(), contents[0].data());
}

absl::Status RunWriteFile(HostOp& op) {
  const std::string& path = op.scalar<std::string>(0);
  TFN_RETURN_IF_ERROR(MakeParentFolders(path));
  return WriteFileAtomically(path, op.scalar<std::string>(1));
}

absl::Status InferMatchingFiles(InferContext& c) {
  if (c.shape(0).rank() > 1) return c.ShapeOfRank(0, 1).status();
  return c.Output(PartialShape::OfRank(1));
}

absl::Status RunMatchingFiles(HostOp& op) {
  std::vector<std::string> paths;
  for (const std::string& pattern : op.strings(0)) {
    if (pattern.empty()) continue;
    TFN_RETURN_IF_ERROR(CheckPath(pattern));
    glob_t found = {};
    const absl::Cleanup free = [&] { globfree(&found); };
    if (glob(pattern.c_str(), GLOB_NOSORT | GLOB_PERIOD, nullptr, &found) ==
        GLOB_NOSPACE) {
      return OutOfMemory(pattern);
    }
    for (const std::string_view path :
         absl::MakeSpan(found.gl_pathv, found.gl_pathc)) {
      TFN_RETURN_IF_ERROR(op.Step(std::ssize(path)));
      const std::string_view name = path.substr(path.rfind('/') + 1);
      if (path == pattern || (name != "." && name != "..")) {
        paths.emplace_back(path);
      }
    }
  }
  std::ranges::sort(paths);
  return op.OutputVector(0, std::move(paths));
}

const Registration kFiles([] {
  RegisterApi(
      {.names = "tf.io.read_file",
       .parameters = "filename, name=None",
       .doc = "All the bytes of a file. A function that calls this cannot be "
              "exported.",
       .example = "tf.io.read_file(\"/no/such/file\") -> NotFoundError"},
      RegisterOp({
          .name = "ReadFile",
          .signature = "filename: string -> contents: string",
          .effect = Effect::kReads,
          .kind = OpKind::kFile,
          .infer = InferRanks({0}, {PartialShape::Scalar()}),
          .run_on_host = HostKernel(RunReadFile),
          .batch = BatchRowByRow,
      }));
  RegisterOp({
      .name = "WriteFile",
      .signature = "filename: string, contents: string ->",
      .effect = Effect::kWrites,
      .kind = OpKind::kFile,
      .infer = InferRanks({0, 0}, {}),
      .run_on_host = HostKernel(RunWriteFile),
      .batch = BatchRowByRow,
  });
  RegisterApi(
      {.names = "tf.io.write_file",
       .parameters = "filename, contents, name=None",
       .doc = "Replaces a file in one step, and makes the folders above it. A "
              "function that calls this cannot be exported.",
       .example = "tf.io.write_file(\"\", \"text\") -> InvalidArgumentError"},
      [](const Aux& filename, const Aux& contents) {
        return Apply("WriteFile", {filename, contents}).status();
      });
  RegisterApi(
      {.names = "tf.io.matching_files",
       .parameters = "pattern, name=None",
       .doc = "The sorted paths that match a shell's pattern, or a vector of "
              "them. A function that calls this cannot be exported.",
       .example = "tf.io.matching_files(\"/no/such/*.txt\") -> []"},
      RegisterOp({
          .name = "MatchingFiles",
          .signature = "pattern: string -> filenames: string",
          .effect = Effect::kReads,
          .kind = OpKind::kFile,
          .infer = InferMatchingFiles,
          .run_on_host = HostKernel(RunMatchingFiles),
          .batch = BatchRowByRow,
      }));
});

}  // namespace
}  // namespace tfn

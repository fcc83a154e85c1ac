// All that a table of file ops needs. Such an op is only found in files, and
// becomes others as it is read.

#ifndef CORE_SERIALIZE_FILE_OPS_FILE_OP_KIT_H_
#define CORE_SERIALIZE_FILE_OPS_FILE_OP_KIT_H_

// IWYU pragma: begin_exports
#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/graph.h"
#include "core/ops/array/array.h"
#include "core/ops/math/math.h"
// IWYU pragma: end_exports

namespace tfn {

// Its inputs fit the op's signature, and it has all of the op's attributes.
class FileCall {
 public:
  FileCall(const Node& node, ValueSpan inputs) : node_(node), inputs_(inputs) {}

  const Value& operator[](size_t i) const { return inputs_[i]; }
  ValueSpan inputs() const { return inputs_; }
  template <typename T>
  const T& attr(std::string_view name) const {
    return node_.attr<T>(name);
  }

 private:
  const Node& node_;
  ValueSpan inputs_;
};

struct FileOp {
  OpDef op;  // With no functions.
  std::function<absl::StatusOr<Values>(const FileCall& c)> apply;
};

// ApplyFileOp passes on an error that a result holds.
inline absl::StatusOr<Values> One(const Value& value) { return Values{value}; }

std::vector<FileOp> ArrayFileOps();
std::vector<FileOp> FlowFileOps();
std::vector<FileOp> ListFileOps();
std::vector<FileOp> MathFileOps();
std::vector<FileOp> NnFileOps();
std::vector<FileOp> TensorArrayFileOps();
std::vector<FileOp> VariableFileOps();

}  // namespace tfn

#endif  // CORE_SERIALIZE_FILE_OPS_FILE_OP_KIT_H_

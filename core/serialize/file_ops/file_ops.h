// The ops that a file may hold: the registry's, and those that become others as
// they are read.

#ifndef CORE_SERIALIZE_FILE_OPS_FILE_OPS_H_
#define CORE_SERIALIZE_FILE_OPS_FILE_OPS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/graph/op_def.h"
#include "core/serialize/wire/graph_def.pb.h"
#include "core/trace/value.h"

namespace tfn {

const OpDef* FindFileOp(std::string_view name);  // Null if there is none.
std::vector<const OpDef*> AllFileOps();          // By name.

// Whether the op calls host code, and so is never read.
bool IsCallbackOp(std::string_view name);

// Adds an op that holds no graph to the current trace.
absl::StatusOr<Values> ApplyFileOp(const OpDef& op, ValueSpan inputs,
                                   NamedAttrs attrs);

// What keeps tracefn from running `node`, or from daring to, in phrases like
// "the op `Mfcc`". `op` is from FindFileOp.
std::vector<std::string> LacksOf(const wire::NodeDef& node, const OpDef* op);

}  // namespace tfn

#endif  // CORE_SERIALIZE_FILE_OPS_FILE_OPS_H_

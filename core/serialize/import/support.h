// Where the nodes of files differ from what tracefn's ops accept.

#ifndef CORE_SERIALIZE_IMPORT_SUPPORT_H_
#define CORE_SERIALIZE_IMPORT_SUPPORT_H_

#include <string>
#include <vector>

#include "core/graph/op_def.h"
#include "core/serialize/wire/graph_def.pb.h"
#include "core/trace/value.h"

namespace tfn {

// Why `node` is unsupported or unsafe to run, in phrases like "the op `Mfcc`".
// `op` is the node's, or null if that is not registered.
std::vector<std::string> UnsupportedFeatures(const wire::NodeDef& node,
                                             const OpDef* op);

// Casts indices and shapes to dtypes that `op` takes. Files have more of those.
Values WithSupportedIntegers(const OpDef& op, ValueSpan inputs);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_SUPPORT_H_

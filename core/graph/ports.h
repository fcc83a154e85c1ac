// Reads the signature of an op.

#ifndef CORE_GRAPH_PORTS_H_
#define CORE_GRAPH_PORTS_H_

#include "core/graph/op_def.h"

namespace tfn {

// Sets `inputs` and `outputs` from `signature`. RegisterOp does it.
void ParseSignature(OpDef& op);

}  // namespace tfn

#endif  // CORE_GRAPH_PORTS_H_

// The 8-bit floats of quantised models, which only a Cast may make or use. Each
// is held as a float32 of the same value.

#ifndef CORE_SERIALIZE_IMPORT_FLOAT8_H_
#define CORE_SERIALIZE_IMPORT_FLOAT8_H_

#include "core/serialize/wire/graph_def.pb.h"
#include "core/trace/value.h"

namespace tfn {

// Whether it is a Cast that rounds between floats, of which one has 8 bits.
bool IsFloat8Cast(const wire::NodeDef& node);
Value ApplyFloat8Cast(const wire::NodeDef& node, ValueSpan inputs);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_FLOAT8_H_

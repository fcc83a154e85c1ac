// TensorFlow differentiates a While node on the assumption that its first two
// values are a count of the iterations and a limit on that.

#ifndef CORE_SERIALIZE_EXPORT_LOOP_COUNTERS_H_
#define CORE_SERIALIZE_EXPORT_LOOP_COUNTERS_H_

#include "core/serialize/wire/graph_def.pb.h"

namespace tfn {

// Puts those before the values of each loop in a library from WriteFunctions.
void AddLoopCounters(wire::FunctionDefLibrary& library);

}  // namespace tfn

#endif  // CORE_SERIALIZE_EXPORT_LOOP_COUNTERS_H_

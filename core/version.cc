#include "core/version.h"

namespace tfn {

const char* Version() { return TRACEFN_VERSION; }

}  // namespace tfn

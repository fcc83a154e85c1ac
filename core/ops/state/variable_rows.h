// Reads and writes of some rows of a variable, which cost only those rows.

#ifndef CORE_OPS_STATE_VARIABLE_ROWS_H_
#define CORE_OPS_STATE_VARIABLE_ROWS_H_

#include <string_view>

#include "core/ops/kit/builder.h"

namespace tfn {

// The op ResourceScatter<how>: Update, Add, Sub, Mul, Div, Max or Min. There is
// a row of `updates` for each index, or one scalar for all.
Value ScatterVariable(const Aux& handle, std::string_view how,
                      const Aux& indices, const Value& updates);
// The op ResourceScatterNd<how>: Update, Add, Sub, Max or Min.
Value ScatterNdVariable(const Aux& handle, std::string_view how,
                        const Aux& indices, const Value& updates);

}  // namespace tfn

#endif  // CORE_OPS_STATE_VARIABLE_ROWS_H_

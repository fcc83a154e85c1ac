// Ops that order elements and search them. Equal elements keep their order.

#ifndef TRACEFN_SORT_OPS_H_
#define TRACEFN_SORT_OPS_H_

#include <cstdint>
#include <string_view>

#include "tracefn/tensor.h"

namespace tracefn {

struct TopK {
  Tensor values;
  Tensor indices;
};

struct Unique {
  Tensor y;    // The distinct elements, in the order in which they are met.
  Tensor idx;  // The place in `y` of each element.
};

TopK top_k(const Operand& x, const Operand& k = 1, DType index_type = int32);
// The other direction is "DESCENDING".
Tensor sort(const Operand& x, int64_t axis = -1,
            std::string_view direction = "ASCENDING");
Tensor argsort(const Operand& x, int64_t axis = -1,
               std::string_view direction = "ASCENDING");
Tensor searchsorted(const Operand& sorted_sequence, const Operand& values,
                    std::string_view side = "left", DType out_type = int32);
Unique unique(const Operand& x, DType out_idx = int32);

}  // namespace tracefn

#endif  // TRACEFN_SORT_OPS_H_

// What the convolution ops share with their batching rule.

#ifndef CORE_OPS_NN_CONV_H_
#define CORE_OPS_NN_CONV_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "core/ops/kit/batch_context.h"

namespace tfn::conv {

// Also the place of each among the inputs. Where an op gives the image or the
// filter, that input is its shape.
enum Role : uint8_t { kImage, kFilter, kResult };

struct Family {
  std::array<std::string_view, 3> ops;  // By what they give.
  int64_t rank = 4;
  DTypeSet dtypes = kFloats;
  bool depthwise = false;
};

// The rule of the family's op that gives `role`.
void Batch(BatchContext& c, const Family& family, Role role);

}  // namespace tfn::conv

#endif  // CORE_OPS_NN_CONV_H_

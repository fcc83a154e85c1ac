// The C++ API of tracefn. Include this header, not its parts.
//
//   namespace tf = tracefn;
//   auto f = tf::function([](tf::Tensor x) { return x * x + 1; });
//   std::cout << f(tf::constant({2.f, 3.f}));
//
// Names are those of TensorFlow in Python, and mean the same. Nothing in the
// namespace tracefn::internal is part of the API.

#ifndef TRACEFN_TRACEFN_H_
#define TRACEFN_TRACEFN_H_

// IWYU pragma: begin_exports
#include "tracefn/buffer.h"
#include "tracefn/cancel.h"
#include "tracefn/control_flow.h"
#include "tracefn/data.h"
#include "tracefn/derivatives.h"
#include "tracefn/devices.h"
#include "tracefn/effects.h"
#include "tracefn/error.h"
#include "tracefn/function.h"
#include "tracefn/gradients.h"
#include "tracefn/graph_def.h"
#include "tracefn/host_function.h"
#include "tracefn/lookup.h"
#include "tracefn/operators.h"
#include "tracefn/ops.h"
#include "tracefn/optimizers.h"
#include "tracefn/profiler.h"
#include "tracefn/random.h"
#include "tracefn/saving.h"
#include "tracefn/tensor.h"
#include "tracefn/tensor_array.h"
#include "tracefn/types.h"
#include "tracefn/variable.h"
// IWYU pragma: end_exports

#endif  // TRACEFN_TRACEFN_H_

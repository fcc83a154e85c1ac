// The kernels of the primitives that are not fused into loops. All but those
// that can fail need an output that is not empty, and only scatter computes on
// 16-bit floats.

#ifndef BACKENDS_XNNPACK_KERNELS_NODE_KERNELS_H_
#define BACKENDS_XNNPACK_KERNELS_NODE_KERNELS_H_

#include <memory>

#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/runtime/kernel.h"

namespace tfn::cpu {

// In placement.cc. These take strided inputs.
std::unique_ptr<Kernel> MakeConcat(const NodeSpec& spec);
std::unique_ptr<Kernel> MakePad(const NodeSpec& spec);

// In indexing.cc.
std::unique_ptr<Kernel> MakeGather(const NodeSpec& spec);
std::unique_ptr<Kernel> MakeScatter(const NodeSpec& spec);

// In along_axis.cc.
std::unique_ptr<Kernel> MakeArgReduce(const NodeSpec& spec);
std::unique_ptr<Kernel> MakeScan(const NodeSpec& spec);
std::unique_ptr<Kernel> MakeSoftmax(const NodeSpec& spec);
// Whether that kernel beats the fused loops of the composite's definition.
bool SoftmaxPays(const sdk::Value& x);

std::unique_ptr<Kernel> MakeArgSort(const NodeSpec& spec);
std::unique_ptr<Kernel> MakeRandomBits(const NodeSpec& spec);
std::unique_ptr<Kernel> MakeMatMul(const NodeSpec& spec);

// In triangular.cc.
std::unique_ptr<Kernel> MakeCholesky(const NodeSpec& spec);
std::unique_ptr<Kernel> MakeTriangularSolve(const NodeSpec& spec);
std::unique_ptr<Kernel> MakeLu(const NodeSpec& spec);
// Why they do not take this first input, or null.
const char* MatrixRefusal(const sdk::Value& matrices);

// For each of a family of primitives.
std::unique_ptr<Kernel> MakeConvolution(const NodeSpec& spec);
std::unique_ptr<Kernel> MakeFft(const NodeSpec& spec);
std::unique_ptr<Kernel> MakePool(const NodeSpec& spec);
std::unique_ptr<Kernel> MakeListOp(const NodeSpec& spec);

// From one list to another.
std::unique_ptr<Kernel> MakeListCopy(const sdk::Value& list);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_NODE_KERNELS_H_

// The list primitives. An update is in place if its input and output are one
// list.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

#include "backends/common/failures.h"
#include "backends/xnnpack/kernels/node_kernels.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/strided_copy.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {
namespace {

constexpr tfn_op kListCopy = 0;

tfn_list& AsList(void* arg) { return *static_cast<tfn_list*>(arg); }

int64_t CheckedLength(const void* arg) {
  const int32_t length = *static_cast<const int32_t*>(arg);
  if (length < 0) {
    throw sdk::Error(TFN_INVALID_ARGUMENT, fusion::ListLengthFailure(length));
  }
  return length;
}

int64_t CheckedIndex(const void* arg, const tfn_list& list) {
  const int32_t index = *static_cast<const int32_t*>(arg);
  if (index < 0 || index >= list.length) {
    throw sdk::Error(TFN_INVALID_ARGUMENT,
                     fusion::ListIndexFailure(index, list.length));
  }
  return index;
}

class ListKernel : public Kernel {
 public:
  ListKernel(tfn_op op, int64_t element_bytes)
      : op_(op), element_bytes_(element_bytes) {}

  void Run(void* const* args, const Context& context) const override {
    switch (op_) {
      case TFN_OP_LIST_NEW:
        return Resize({}, CheckedLength(args[0]), AsList(args[1]), context);
      case TFN_OP_LIST_LENGTH:
        *static_cast<int32_t*>(args[1]) =
            static_cast<int32_t>(AsList(args[0]).length);
        return;
      case TFN_OP_LIST_RESIZE:
        return Resize(AsList(args[0]), CheckedLength(args[1]), AsList(args[2]),
                      context);
      case TFN_OP_LIST_GET: {
        const tfn_list& list = AsList(args[0]);
        return CopyBytes(At(list, CheckedIndex(args[1], list)), args[2],
                         element_bytes_);
      }
      case TFN_OP_LIST_SET: {
        const tfn_list& list = AsList(args[0]);
        const int64_t index = CheckedIndex(args[1], list);
        if (args[0] != args[3])
          Resize(list, list.length, AsList(args[3]), context);
        return CopyBytes(args[2], At(AsList(args[3]), index), element_bytes_);
      }
      default:
        return Resize(AsList(args[0]), AsList(args[0]).length, AsList(args[1]),
                      context);
    }
  }

 private:
  std::byte* At(const tfn_list& list, int64_t index) const {
    return sdk::HostAddress(list.storage) + index * element_bytes_;
  }

  void Resize(const tfn_list& from, int64_t length, tfn_list& to,
              const Context& context) const {
    const int64_t kept = std::min(from.length, length);
    if (&from != &to) to.length = 0;
    context.Reserve(to, length, element_bytes_);
    if (&from != &to && kept > 0)
      CopyBytes(At(from, 0), At(to, 0), kept * element_bytes_);
    if (length > kept && element_bytes_ > 0) {
      std::memset(At(to, kept), 0, (length - kept) * element_bytes_);
    }
    to.length = length;
  }

  tfn_op op_;
  int64_t element_bytes_;
};

}  // namespace

std::unique_ptr<Kernel> MakeListOp(const NodeSpec& spec) {
  return std::make_unique<ListKernel>(spec.node.op, spec.output().bytes());
}

std::unique_ptr<Kernel> MakeListCopy(const sdk::Value& list) {
  return std::make_unique<ListKernel>(kListCopy, list.bytes());
}

}  // namespace tfn::cpu

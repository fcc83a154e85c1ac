#include "backends/xnnpack/code.h"

#include <string>

#include "backends/common/epilogue.h"
#include "backends/common/fused_loop.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {

std::string Describe(const Note& note) {
  if (note.heading != nullptr) return std::string(note.heading) + ":";
  std::string text;
  if (note.task->is_loop()) {
    text = "fused " + fusion::Summary(note.task->loop);
  } else {
    const sdk::Node& node = *note.task->node;
    const sdk::Value& result = note.program->output(node);
    text = std::string(sdk::OpName(node.op)) + " " +
           sdk::TypeName(result.dtype, result.dims);
    if (node.op == TFN_OP_MATMUL || node.op == TFN_OP_CONV) {
      text += fusion::Summary(fusion::EpilogueOf(node));
    }
  }
  const std::string method =
      note.kernel == nullptr ? "" : note.kernel->Method();
  return method.empty() ? text : text + " (" + method + ")";
}

}  // namespace tfn::cpu

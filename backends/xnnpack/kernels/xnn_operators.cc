#include "backends/xnnpack/kernels/xnn_operators.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "backends/common/epilogue.h"
#include "backends/common/layout.h"
#include "backends/xnnpack/kernels/gemm.h"
#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/kernels/product.h"
#include "backends/xnnpack/kernels/strided_copy.h"
#include "backends/xnnpack/kernels/window.h"
#include "backends/xnnpack/kernels/xnn_threads.h"
#include "backends/xnnpack/runtime/instance_pool.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/runtime/weight_cache.h"
#include "backends/xnnpack/simd/isa.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk.h"
#include "xnnpack.h"

namespace tfn::cpu {
namespace {

using Operands = GemmOperands<float>;

void Check(xnn_status status) {
  if (status == xnn_status_out_of_memory) throw std::bad_alloc();
  if (status != xnn_status_success) {
    throw sdk::Error(TFN_INTERNAL,
                     "XNNPACK failed with status " + std::to_string(status));
  }
}

// For fewer columns than its main kernel takes, XNNPACK turns to an SSE kernel,
// which loses NaN.
constexpr int64_t kFewestColumns = 32;

bool Suits(const NodeSpec& spec) {
  const fusion::Epilogue epilogue = fusion::EpilogueOf(spec.node);
  // The clamp in XNNPACK's kernels for older processors turns NaN into a bound.
  if (spec.output().dtype != TFN_FLOAT32 || CurrentIsa() == Isa::kPortable ||
      !WorthPacking(spec) || epilogue.residual >= 0 || epilogue.mean >= 0 ||
      epilogue.scale >= 0 || epilogue.shift >= 0 ||
      (epilogue.bias >= 0 && !spec.sources[epilogue.bias].is_weight())) {
    return false;
  }
  static const bool works = xnn_initialize(nullptr) == xnn_status_success;
  return works;
}

// XNNPACK's weights cache, for one operator. It hands over `packed` if that is
// set, and otherwise has the operator pack into `fresh`.
struct WeightSlot {
  static WeightSlot& Of(void* context) {
    return *static_cast<WeightSlot*>(context);
  }

  void* packed = nullptr;
  Memory fresh;
  xnn_weights_cache_provider provider = {
      .context = this,
      .look_up = [](void* context, const xnn_weights_cache_look_up_key*)
          -> size_t { return Of(context).packed != nullptr ? 0 : SIZE_MAX; },
      .reserve_space = [](void* context, size_t bytes) -> void* {
        try {
          Of(context).fresh = Memory(static_cast<int64_t>(bytes));
          return Of(context).fresh.data();
        } catch (const std::bad_alloc&) {
          return nullptr;
        }
      },
      .look_up_or_insert = [](void*, const xnn_weights_cache_look_up_key*,
                              void*, size_t) -> size_t { return 0; },
      .is_finalized = [](void*) { return true; },
      .offset_to_addr = [](void* context,
                           size_t) { return Of(context).packed; },
      .delete_cache = [](void*) { return xnn_status_success; }};
};

// An operator is not re-entrant, so each concurrent run has one of its own. It
// is made at the first run, and again when a weight has changed.
class Convolution : public Kernel {
 public:
  Convolution(const NodeSpec& spec, const Window& w)
      : args_(spec),
        window_(w),
        weight_(spec.sources[1]),
        threads_(static_cast<double>(w.images * w.y.output * w.x.output) *
                             static_cast<double>(spec.input(1).elements()) /
                             16 <
                         2 * kTaskCycles
                     ? nullptr
                     : XnnThreads()),
        format_("xnnpack") {
    // All that the packing depends on, besides the bytes of weight and bias.
    for (const int64_t number :
         {spec.views[1].byte_offset, w.y.taps, w.x.taps, w.channels, w.filters,
          w.groups, w.y.stride, w.x.stride, int64_t{w.is_padded()}}) {
      format_ += " " + std::to_string(number);
    }
    if (const int bias = args_.epilogue().bias; bias >= 0) {
      bias_ = spec.sources[bias];
      bias_bytes_ = spec.input(bias).bytes();
    }
  }

  void Run(void* const* args, const Context& context) const override {
    const Operands operands = args_.Bind<float>(args);
    const auto instance = instances_.Take();
    const Packed packed = Refresh(*instance, operands, context);
    Check(xnn_setup_convolution2d_nhwc_f32(instance->op.get(),
                                           instance->workspace.data(),
                                           operands.a, operands.c));
    Check(xnn_run_operator(instance->op.get(), threads_));
  }

  void Prepare(void* const* args, const Context& context) const override {
    Refresh(*instances_.Take(), args_.Bind<float>(args), context);
  }

  std::string Method() const override { return "XNNPACK"; }

  // The operator has a table of where each tap of each pixel of an image reads.
  int64_t KeptBytes() const override {
    const Window& w = window_;
    return w.y.output * w.x.output * w.y.taps * w.x.taps *
           int64_t{sizeof(void*)};
  }

 private:
  struct Delete {
    void operator()(xnn_operator_t op) const { xnn_delete_operator(op); }
  };

  struct Instance {
    WeightSlot slot;
    std::unique_ptr<xnn_operator, Delete> op;
    Memory workspace;
    PackedRef packed;
    WeightName bias_name;
  };

  // Unless it `packs`, the operator finds its weights in the cache.
  xnn_status Create(const Operands& o, bool packs, xnn_weights_cache_t cache,
                    xnn_operator_t* op) const {
    const Window& w = window_;
    // XNNPACK wants the filter's output channels first.
    Memory transposed;
    if (packs) {
      const int64_t depth = w.y.taps * w.x.taps * w.channels / w.groups;
      transposed = Memory(depth * w.filters * 4);
      StridedCopy(fusion::Layout{{w.filters, 1}, {depth, w.filters}}, 4)
          .Run(o.b, transposed.data());
    }
    return xnn_create_convolution2d_nhwc_f32(
        w.y.before, w.x.after, w.y.after, w.x.before, w.y.taps, w.x.taps,
        w.y.stride, w.x.stride, w.y.dilation, w.x.dilation, w.groups,
        w.channels / w.groups, w.filters / w.groups, w.channels, w.filters,
        packs ? transposed.data<float>() : o.b, o.finish.bias, o.finish.low,
        o.finish.high, 0, nullptr, cache, op);
  }

  // Gives the packed weights, which must be held while the operator runs.
  Packed Refresh(Instance& instance, const Operands& operands,
                 const Context& context) const {
    const WeightName name = weight_.NameIn(context.call);
    const WeightName bias_name = bias_.NameIn(context.call);
    if (weight_.IsNamedBy(name) && bias_.IsNamedBy(bias_name) &&
        bias_name == instance.bias_name) {
      if (Packed packed = instance.packed.Lock(name)) return packed;
    }
    instance.packed = {};
    Packed packed = Rebuild(instance, name, operands);
    instance.packed.Set(name, packed);
    instance.bias_name = bias_name;
    return packed;
  }

  Packed Rebuild(Instance& instance, WeightName name,
                 const Operands& operands) const {
    const auto create = [&](void* packed) {
      instance.slot.packed = packed;
      xnn_operator_t op = nullptr;
      Check(Create(operands, packed == nullptr, &instance.slot.provider, &op));
      instance.op.reset(op);
      return std::move(instance.slot.fresh);
    };
    // The bias is packed with the weights. It goes by its contents, since the
    // host may give an equal one a new id in each program.
    std::string format = format_ + ":";
    if (bias_bytes_ > 0)
      format.append(reinterpret_cast<const char*>(operands.finish.bias),
                    bias_bytes_);
    instance.op.reset();
    Packed packed = FindOrPack(name, format, [&] { return create(nullptr); });
    if (instance.op == nullptr) create(packed->data());
    instance.slot.packed = packed->data();
    size_t workspace_bytes = 0, alignment = 0;
    Check(xnn_reshape_convolution2d_nhwc_f32(
        instance.op.get(), window_.images, window_.y.input, window_.x.input,
        &workspace_bytes, &alignment, nullptr, nullptr, threads_));
    if (workspace_bytes > 0)
      instance.workspace = Memory(static_cast<int64_t>(workspace_bytes));
    return packed;
  }

  const ProductArgs args_;
  const Window window_;
  const WeightSource weight_;
  WeightSource bias_ = {.constant = true};
  int64_t bias_bytes_ = 0;
  const pthreadpool_t threads_;
  std::string format_;
  mutable InstancePool<Instance> instances_;
};

}  // namespace

std::unique_ptr<Kernel> MakeXnnConvolution(const NodeSpec& spec,
                                           const Window& w) {
  const int64_t taps = w.y.taps * w.x.taps;
  if (w.filters / w.groups < kFewestColumns) return nullptr;
  const int64_t largest =
      std::max({w.y.before, w.y.after, w.x.before, w.x.after, w.y.stride,
                w.x.stride, w.y.dilation, w.x.dilation, taps, w.groups});
  if (largest > UINT16_MAX || !Suits(spec)) return nullptr;
  return std::make_unique<Convolution>(spec, w);
}

}  // namespace tfn::cpu

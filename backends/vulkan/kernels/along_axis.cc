// ARG_REDUCE and SCAN. Each thread takes a short part of a line, and the same
// kernel then runs on what the parts gave.

#include <algorithm>
#include <optional>

#include "backends/vulkan/kernels/index_space.h"
#include "backends/vulkan/kernels/nodes.h"
#include "backends/vulkan/kernels/running_total.h"
#include "backends/vulkan/spirv/ieee.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

// A tensor seen as [outer, length, inner].
struct Lines {
  static Lines Along(std::span<const int64_t> dims, int64_t axis) {
    return {sdk::Product(dims.first(axis)), dims[axis],
            sdk::Product(dims.subspan(axis + 1))};
  }

  int64_t count() const { return outer * inner; }
  // Many lines that lie side by side give enough threads as they are.
  int64_t PartLength() const {
    return inner >= 16 && count() >= 1 << 15 ? 1024 : 32;
  }
  Lines OfParts() const {
    return {outer, CeilDiv(length, PartLength()), inner};
  }

  int64_t outer, length, inner;
};

struct Scan {
  void Emit(const Lines& lines, Place from, Place to, bool exclusive,
            bool reverse) const {
    const Lines parts = lines.OfParts();
    std::optional<Place> starts;
    if (parts.length > 1) {
      const int64_t bytes =
          parts.count() * parts.length * sdk::DTypeSize(dtype);
      const Place totals = target.Scratch(bytes);
      Walk(lines, from, totals, std::nullopt, std::nullopt, reverse);
      starts = target.Scratch(bytes);
      Emit(parts, totals, *starts, /*exclusive=*/true, /*reverse=*/false);
    }
    Walk(lines, from, to, starts, exclusive, reverse);
  }

  // Writes running totals if `exclusive` says which, else the total of each
  // part.
  void Walk(const Lines& lines, Place from, Place to,
            std::optional<Place> starts, std::optional<bool> exclusive,
            bool reverse) const {
    const Lines parts = lines.OfParts();
    Kernel k(target, name);
    const Elements in = k.Read(from, dtype);
    const Elements out = k.Write(to, dtype);
    k.ForEachThread(parts.count() * parts.length, [&](Val thread) {
      const Vals at = IndexSpace(k, {parts.outer, parts.length, parts.inner})
                          .Coordinates(thread);
      const Val first = at[0] * k.Size(lines.length * lines.inner) + at[2] +
                        k.Size(reverse ? (lines.length - 1) * lines.inner : 0);
      const Val stride = k.Size(reverse ? -lines.inner : lines.inner);
      const Val span = k.Size(lines.PartLength());
      const RunningTotal total(combiner, dtype,
                               starts ? k.Read(*starts, dtype).Load(thread)
                                      : k.Identity(combiner, dtype));
      k.For(at[1] * span, Min((at[1] + 1) * span, k.Size(lines.length)),
            k.U32(1), [&](Val i) {
              const Val index = first + i * stride;
              const Val before = total.get();
              total.Add(in.Load(index));
              if (!exclusive) return;
              out.Store(index, Select(Ne(k.Size(*exclusive ? 1 : 0), 0), before,
                                      total.get()));
            });
      if (!exclusive) out.Store(thread, total.get());
    });
  }

  Target& target;
  const std::string& name;
  tfn_op combiner;
  tfn_dtype dtype;
};

}  // namespace

void EmitScan(Target& target, const PlacedNode& placed) {
  const std::vector<int64_t>& params = placed.node.params;
  const sdk::Value& x = placed.input(0);
  const Scan scan = {target, placed.name, static_cast<tfn_op>(params[0]),
                     x.dtype};
  scan.Emit(Lines::Along(x.dims, params[1]), placed.inputs[0], placed.output,
            params[2] != 0, params[3] != 0);
}

// Each round keeps the best candidate of each part. The parts interleave, so
// that neighbouring threads read neighbouring elements.
void EmitArgReduce(Target& target, const PlacedNode& placed) {
  const sdk::Value& x = placed.input(0);
  const Lines whole = Lines::Along(x.dims, placed.node.params[1]);
  std::optional<Place> candidates;
  for (Lines lines = whole;; lines = lines.OfParts()) {
    const Lines parts = lines.OfParts();
    const bool last = parts.length == 1;
    const tfn_dtype dtype = last ? TFN_INT64 : TFN_UINT32;
    const Place to =
        last ? placed.output : target.Scratch(parts.count() * parts.length * 4);
    Kernel k(target, placed.name);
    const Elements in = k.Read(placed.inputs[0], x.dtype);
    k.ForEachThread(parts.count() * parts.length, [&](Val thread) {
      const Vals at = IndexSpace(k, {parts.outer, parts.length, parts.inner})
                          .Coordinates(thread);
      const Val inner = k.Size(whole.inner);
      const Val length = k.Size(lines.length);
      const Val least = Ne(k.Size(placed.node.params[0] == TFN_OP_MIN), 0);
      const Var best(k.U32(-1));
      const Var best_key(k.FromBits(UnsignedLike(RegisterType(x.dtype)), 0));
      k.For(at[1], length, k.Size(parts.length), [&](Val i) {
        if (candidates) {
          i = k.Read(*candidates, TFN_UINT32)
                  .Load((at[0] * length + i) * inner + at[2]);
        }
        const Val value =
            in.Load((at[0] * k.Size(whole.length) + i) * inner + at[2]);
        const Val flip = IsFloat(value.type) ? least & !IsNaN(value) : least;
        const Val key = Select(flip, !OrderKey(value), OrderKey(value));
        const Val better = (key > best_key.get()) |
                           (Eq(key, best_key.get()) & (i < best.get()));
        best.set(Select(better, i, best.get()));
        best_key.set(Max(key, best_key.get()));
      });
      k.Write(to, dtype).Store(thread, Cast(best.get(), TFN_UINT32, dtype));
    });
    if (last) return;
    candidates = to;
  }
}

}  // namespace tfn::vulkan

#include "backends/vulkan/kernels/contraction.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/vulkan/kernels/index_space.h"
#include "backends/vulkan/spirv/ieee.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

Parts::Writer ResultWriter(Kernel& k, const Contraction& c, bool in_fours) {
  const Elements out = k.Write(c.output, c.dtype, in_fours);
  std::vector<std::pair<tfn_op, Elements>> steps;
  for (const auto& [op, place] : c.column_steps)
    steps.emplace_back(op, k.Read(place, c.dtype, in_fours));
  std::optional<Elements> residual;
  std::optional<Divisor> channels;
  if (!steps.empty()) {
    channels = k.DivisorOf(c.columns * (c.groups_inside ? c.groups : 1));
  }
  if (c.residual) residual = k.Read(*c.residual, c.dtype, in_fours);
  std::optional<std::pair<Val, Val>> bounds;
  if (std::isfinite(c.epilogue.low) || std::isfinite(c.epilogue.high)) {
    bounds = {k.Real(c.dtype, c.epilogue.low),
              k.Real(c.dtype, c.epilogue.high)};
  }
  return [=, dtype = c.dtype](Val /*part*/, Val index, Vals sums) {
    const auto apply = [&](tfn_op op, const Elements& operands, Val at) {
      const Vals loaded = operands.Load(at, static_cast<int>(sums.size()));
      for (size_t i = 0; i < sums.size(); ++i)
        sums[i] = Binary(op, dtype, sums[i], loaded[i]);
    };
    if (channels) {
      const Val channel = channels->Split(index).second;
      for (const auto& [op, numbers] : steps) apply(op, numbers, channel);
    }
    if (residual) apply(TFN_OP_ADD, *residual, index);
    for (Val& sum : sums) {
      if (bounds) sum = Clamp(sum, bounds->first, bounds->second);
      // A narrow integer has been summed in 32 bits.
      if (sdk::DTypeSize(dtype) < 4) sum = Cast(sum, TFN_INT32, dtype);
    }
    out.Store(index, sums);
  };
}

}  // namespace

Contraction::Contraction(const PlacedNode& placed)
    : name(placed.name),
      dtype(placed.result().dtype),
      output(placed.output),
      epilogue(fusion::EpilogueOf(placed.node)) {
  for (const fusion::ColumnStep& step : fusion::kColumnSteps) {
    if (const int input = epilogue.*step.input; input >= 0)
      column_steps.emplace_back(step.op, placed.inputs[input]);
  }
  if (epilogue.residual >= 0) residual = placed.inputs[epilogue.residual];
}

// It has no branch: what is outside reads the first elements, and drops them.
Vals Factor::Fetch(const Elements& elements, const Address& address,
                   int count) {
  if (!address.inside) return elements.Load(address.index, count);
  Vals values = elements.Load(Select(*address.inside, address.index, 0), count);
  for (Val& value : values) value = Select(*address.inside, value, 0);
  return values;
}

Factor StridedFactor(
    Place place, int64_t outer_stride, int64_t inner_stride,
    std::function<std::function<Val(Val g)>(Kernel&)> group_offset) {
  const auto lines = [=](Kernel& k) -> Factor::Lines {
    return [offset = group_offset(k), across = k.Size(outer_stride),
            along = k.Size(inner_stride)](Val g, Val outer) -> Factor::Line {
      return [start = offset(g) + outer * across, along](Val inner) {
        return Address{start + inner * along};
      };
    };
  };
  return {place, lines,
          inner_stride == 1 ? Factor::Axis::kInner : Factor::Axis::kOuter};
}

Parts::Parts(Target& target, const Contraction& c, int64_t wanted, int64_t unit)
    : target_(target), c_(c) {
  const Capabilities& can = target.capabilities();
  const int64_t bytes = c.results() * sdk::DTypeSize(c.dtype);
  wanted =
      std::min(wanted, std::min(can.buffer_bytes, int64_t{1} << 28) / bytes);
  wanted = std::max<int64_t>(
      wanted, can.software ? CeilDiv(c.depth, kMostSoftwareIterations) : 1);
  length_ = std::max<int64_t>(
                CeilDiv(c.depth, std::max<int64_t>(wanted, 1) * unit), 1) *
            unit;
  count_ = std::max<int64_t>(CeilDiv(c.depth, length_), 1);
  if (count_ > 1) partial_ = target.Scratch(count_ * bytes);
}

Parts::Writer Parts::WriterIn(Kernel& k, bool in_fours) const {
  if (count_ == 1) return ResultWriter(k, c_, in_fours);
  return [out = k.Write(partial_, c_.dtype, in_fours),
          size = k.Size(c_.results())](Val part, Val index, const Vals& sums) {
    out.Store(part * size + index, sums);
  };
}

void Parts::Finish() const {
  if (count_ == 1) return;
  Kernel k(target_, "totals of " + c_.name);
  const Elements in = k.Read(partial_, c_.dtype);
  const Writer write = ResultWriter(k, c_, /*in_fours=*/false);
  k.ForEachThread(c_.results(), [&](Val index) {
    const Val size = k.Size(c_.results());
    const Var sum(k.Literal(c_.dtype, 0));
    k.For(index, k.Size(count_ * c_.results()), size,
          [&](Val at) { sum.set(sum.get() + in.Load(at)); });
    write(index, index, {sum.get()});
  });
}

void EmitDirect(Target& target, const Contraction& c) {
  constexpr int64_t kManyThreads = 1 << 16;
  constexpr int64_t kShortestPart = 64;
  constexpr int64_t kMostParts = 256;
  const auto by_groups = [](const Factor& factor) {
    return factor.contiguous == Factor::Axis::kGroup && factor.in_fours;
  };
  const bool in_fours = by_groups(c.a) && by_groups(c.b) && c.columns == 1;
  const int width = in_fours ? 4 : 1;
  const int64_t threads = c.results() / width;
  const Parts parts(
      target, c,
      std::min({kManyThreads / threads, c.depth / kShortestPart, kMostParts}),
      1);

  Kernel k(target, c.name + " direct");
  const Elements a = k.Read(c.a.place, c.dtype, in_fours);
  const Elements b = k.Read(c.b.place, c.dtype, in_fours);
  const Parts::Writer write = parts.WriterIn(k, in_fours);
  k.ForEachThread(parts.count() * threads, [&](Val thread) {
    const auto [part, index] = k.DivisorOf(c.results()).Split(thread * width);
    const auto [rest, n] = k.DivisorOf(c.columns, c.columns == 1).Split(index);
    const auto [high, low] =
        k.DivisorOf(c.groups_inside ? c.groups : c.rows).Split(rest);
    const Val g = c.groups_inside ? low : high;
    const Factor::Line a_at = c.a.lines(k)(g, c.groups_inside ? high : low);
    const Factor::Line b_at = c.b.lines(k)(g, n);
    std::vector<Var> sums;
    for (int i = 0; i < width; ++i) sums.emplace_back(k.Literal(c.dtype, 0));
    const auto step = [&](Val inner) {
      const Address in_a = a_at(inner);
      Address in_b = b_at(inner);
      if (c.skips_outside) in_b.inside = in_a.inside;
      const Vals x = Factor::Fetch(a, in_a, width);
      const Vals y = Factor::Fetch(b, in_b, width);
      for (int i = 0; i < width; ++i) {
        sums[i].set(MulAdd(x[i], y[i], sums[i].get()));
      }
    };
    if (c.fixed_depth && parts.count() == 1) {
      k.For(k.U32(0), k.U32(c.depth), k.U32(1), step, k.unrolls());
    } else {
      const Val length = k.Size(parts.length());
      k.For(part * length, Min((part + 1) * length, k.Size(c.depth)), k.U32(1),
            step);
    }
    Vals totals;
    for (const Var& sum : sums) totals.push_back(sum.get());
    write(part, index, totals);
  });
  parts.Finish();
}

// An element of `b` that is not finite has left no finite result in its column.
// So a thread takes some rows of a column, and mostly reads only the first.
void EmitRepair(Target& target, const Contraction& c) {
  constexpr int64_t kMostRows = 16;
  const int64_t most_terms = 3 * kMostSoftwareIterations;
  if (target.capabilities().software && c.depth > most_terms) return;
  const int64_t rows =
      std::clamp<int64_t>(most_terms / (c.depth + 2), 1, kMostRows);
  Kernel k(target, "repair of " + c.name);
  const Elements a = k.Read(c.a.place, c.dtype);
  const Elements b = k.Read(c.b.place, c.dtype);
  const Elements out = k.Write(c.output, c.dtype);
  const Sizes threads = {CeilDiv(c.rows, rows), c.groups, c.columns};
  k.ForEachThread(sdk::Product(threads), [&](Val thread) {
    const Vals at = IndexSpace(k, threads).Coordinates(thread);
    const Val first = at[0] * k.Size(rows);
    const auto index_in = [&](Val row) {
      return (row * k.Size(c.groups) + at[1]) * k.Size(c.columns) + at[2];
    };
    const Factor::Lines a_lines = c.a.lines(k);
    const Factor::Line b_at = c.b.lines(k)(at[1], at[2]);
    const auto recompute = [&](Val row) {
      const Factor::Line a_at = a_lines(at[1], row);
      const Var sum(k.Literal(c.dtype, 0)), inner(k.U32(0));
      // It stops at the first NaN, which keeps a model that has diverged quick.
      k.While(
          [&] { return (inner.get() < k.Size(c.depth)) & !IsNaN(sum.get()); },
          [&] {
            const Address in_a = a_at(inner.get());
            const Address in_b = {b_at(inner.get()).index, in_a.inside};
            sum.set(MulAdd(Factor::Fetch(a, in_a, 1)[0],
                           Factor::Fetch(b, in_b, 1)[0], sum.get()));
            inner.set(inner.get() + 1);
          });
      out.Store(index_in(row), sum.get());
    };
    k.If(!IsFinite(out.Load(index_in(first))), [&] {
      k.For(first, Min(first + k.Size(rows), k.Size(c.rows)), k.U32(1),
            [&](Val row) {
              k.If(IsNaN(out.Load(index_in(row))), [&] { recompute(row); });
            });
    });
  });
}

}  // namespace tfn::vulkan

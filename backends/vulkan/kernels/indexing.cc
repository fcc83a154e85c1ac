// GATHER, SCATTER, and the check of their indices.

#include <algorithm>
#include <optional>

#include "backends/vulkan/kernels/index_space.h"
#include "backends/vulkan/kernels/nodes.h"
#include "backends/vulkan/kernels/sort.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

constexpr uint32_t kNone = ~uint32_t{0};
// A thread applies up to this many updates in turn, with no sorting.
constexpr int64_t kFewUpdates = 32;
// The index tuples that one workgroup checks.
constexpr int64_t kCheckedByGroup = 64 * kGroupSize;

// x is [batches, outer, bounds..., slice], and indices [batches, picks, depth].
struct Indexing {
  explicit Indexing(const PlacedNode& placed)
      : batches(placed.input(0).dims[0]),
        outer(placed.input(0).dims[1]),
        picks(placed.input(1).dims[1]),
        slice(placed.input(0).dims.back()),
        bounds(placed.input(0).dims.begin() + 2,
               placed.input(0).dims.end() - 1),
        rows(sdk::Product(bounds)) {}

  int64_t batches, outer, picks, slice;
  Sizes bounds;
  int64_t rows;
};

class Indices {
 public:
  Indices(Kernel& k, const PlacedNode& placed)
      : k_(k), elements_(k.Read(placed.inputs[1], placed.input(1).dtype)) {
    const bool wide = placed.input(1).dtype == TFN_INT64;
    // The bounds of an empty tensor may be of any size.
    for (const int64_t bound : Indexing(placed).bounds) {
      bounds_.push_back(
          wide ? k.Number(TFN_UINT64, bound)
               : k.Size(std::min<int64_t>(bound, int64_t{INT32_MAX} + 1)));
    }
  }

  Val At(Val position) const { return elements_.Load(position); }

  // The row that a tuple names, or kNone.
  Val Row(Val tuple) const {
    Val row = k_.U32(0);
    Val valid = k_.FromBits(Type::kBool, 1);
    for (size_t i = 0; i < bounds_.size(); ++i) {
      const Val index = As(At(tuple * bounds_.size() + i), bounds_[i].type);
      valid = valid & (index < bounds_[i]);
      row = row * To(bounds_[i], Type::kU32) + To(index, Type::kU32);
    }
    return Select(valid, row, kNone);
  }

  // The position of a tuple's first index that is out of range, or kNone.
  Val Fault(Val tuple) const {
    Val fault = k_.U32(kNone);
    for (size_t i = bounds_.size(); i-- > 0;) {
      const Val position = tuple * bounds_.size() + i;
      fault = Select(As(At(position), bounds_[i].type) < bounds_[i], fault,
                     position);
    }
    return fault;
  }

 private:
  Kernel& k_;
  Elements elements_;
  Vals bounds_;
};

// Applies a scatter's updates to one element of each slice.
class Updater {
 public:
  Updater(Kernel& k, const PlacedNode& placed)
      : combiner_(static_cast<tfn_op>(placed.node.params[0])),
        dtype_(combiner_ == 0 ? RawDType(placed.result().dtype)
                              : placed.result().dtype),
        updates_(k.Read(placed.inputs[2], dtype_)),
        out_(k.Write(placed.output, dtype_)),
        rows_(k.Size(Indexing(placed).rows)),
        picks_(k.Size(Indexing(placed).picks)),
        slice_(k.Size(Indexing(placed).slice)) {}

  // `block` counts over the batches and the outer axis.
  void Apply(Val block, Val row, Val pick, Val column) const {
    const Val at = (block * rows_ + row) * slice_ + column;
    const Val update = updates_.Load((block * picks_ + pick) * slice_ + column);
    out_.Store(at, combiner_ == 0
                       ? update
                       : Binary(combiner_, dtype_, out_.Load(at), update));
  }

 private:
  tfn_op combiner_;
  tfn_dtype dtype_;
  Elements updates_, out_;
  Val rows_, picks_, slice_;
};

void ScatterInTurn(Target& target, const PlacedNode& placed) {
  const Indexing s(placed);
  Kernel k(target, placed.name);
  const Indices indices(k, placed);
  const Updater updater(k, placed);
  k.ForEachThread(s.batches * s.outer * s.slice, [&](Val thread) {
    const auto [block, column] = k.DivisorOf(s.slice).Split(thread);
    const Val picks = k.Size(s.picks);
    const Val first = k.DivisorOf(s.outer).Split(block).first * picks;
    k.For(k.U32(0), picks, k.U32(1), [&](Val pick) {
      const Val row = indices.Row(first + pick);
      k.If(Ne(row, kNone), [&] { updater.Apply(block, row, pick, column); });
    });
  });
}

// Once the picks are sorted by row, the thread of the first one for a row
// applies all of that row's. So they apply in order, with no atomics.
void ScatterSorted(Target& target, const PlacedNode& placed) {
  const Indexing s(placed);
  const Place order = target.Scratch(s.batches * s.picks * 4);
  const auto keys = [&](Kernel& k) -> std::function<Val(Val)> {
    return [indices = Indices(k, placed)](Val at) { return indices.Row(at); };
  };
  const Place sorted = EmitSort(
      target, {placed.name + " sort", s.batches, s.picks, TFN_UINT32, keys},
      order);

  // One launch is short even if all its picks are for one row.
  const int64_t window =
      target.capabilities().software ? kMostSoftwareIterations : 1 << 18;
  for (int64_t start = 0; start < s.picks; start += window) {
    const int64_t count = std::min(window, s.picks - start);
    Kernel k(target, placed.name);
    const Elements rows = k.Read(sorted, TFN_UINT32);
    const Elements picks = k.Read(order, TFN_UINT32);
    const Updater updater(k, placed);
    k.ForEachThread(s.batches * s.outer * count * s.slice, [&](Val thread) {
      const Vals at = IndexSpace(k, {s.batches * s.outer, count, s.slice})
                          .Coordinates(thread);
      const Val first =
          k.DivisorOf(s.outer).Split(at[0]).first * k.Size(s.picks) +
          k.Size(start);
      const Val last = first + k.Size(count - 1);
      const Var next(first + at[1]);
      const Val row = rows.Load(next.get());
      const Val before = rows.Load(first + Max(at[1], 1) - 1);
      const Val leads = Ne(row, kNone) & (Eq(at[1], 0) | Ne(before, row));
      k.While(
          [&] {
            return leads & (next.get() <= last) &
                   Eq(rows.Load(Min(next.get(), last)), row);
          },
          [&] {
            updater.Apply(at[0], row, picks.Load(next.get()), at[2]);
            next.set(next.get() + 1);
          });
    });
  }
}

}  // namespace

void EmitGather(Target& target, const PlacedNode& placed) {
  const Indexing s(placed);
  const int64_t count = placed.result().elements();
  const bool aligned = count >= kEnoughForVectors && s.slice % 4 == 0;
  const int width = aligned ? 4 : 1;
  const tfn_dtype dtype = RawDType(placed.result().dtype);
  Kernel k(target, placed.name);
  const Elements in = k.Read(placed.inputs[0], dtype, aligned);
  const Elements out = k.Write(placed.output, dtype, aligned);
  const Indices indices(k, placed);
  k.ForEachThread(count / width, [&](Val thread) {
    const Vals at = IndexSpace(k, {s.batches * s.outer, s.picks, s.slice})
                        .Coordinates(thread * width);
    const Val batch = k.DivisorOf(s.outer).Split(at[0]).first;
    const Val row = indices.Row(batch * k.Size(s.picks) + at[1]);
    k.If(Ne(row, kNone), [&] {
      const Val from = (at[0] * k.Size(s.rows) + row) * k.Size(s.slice) + at[2];
      out.Store(thread * width, in.Load(from, width));
    });
  });
}

void EmitScatter(Target& target, const PlacedNode& placed) {
  const int64_t picks = Indexing(placed).picks;
  if (picks > kFewUpdates) return ScatterSorted(target, placed);
  if (picks > 0) ScatterInTurn(target, placed);
}

// Each workgroup finds the first fault in its share, of the indices or of what
// the round before found, until there is one group.
void EmitIndexCheck(Target& target, const PlacedNode& placed) {
  const Indexing s(placed);
  if (placed.input(1).elements() == 0) return;
  std::optional<Place> faults;
  for (int64_t count = s.batches * s.picks;;
       count = CeilDiv(count, kCheckedByGroup)) {
    const int64_t groups = CeilDiv(count, kCheckedByGroup);
    const Place found = groups > 1 ? target.Scratch(groups * 4) : Place();
    Kernel k(target, "check of " + placed.name);
    const Indices indices(k, placed);
    const Array least = k.Shared(Type::kU32, 1);
    k.ForEachGroup(groups, [&](Val group) {
      const Val leader = Eq(k.local_index(), 0);
      const Val cell = k.U32(0);
      k.If(leader, [&] { least.StoreLane(cell, k.U32(kNone)); });
      k.Barrier();
      const Val first = group * kCheckedByGroup;
      k.For(first + k.local_index(),
            Min(first + kCheckedByGroup, k.Size(count)), k.U32(kGroupSize),
            [&](Val i) {
              const Val fault = faults ? k.Read(*faults, TFN_UINT32).Load(i)
                                       : indices.Fault(i);
              k.If(Ne(fault, kNone),
                   [&] { least.Atomic(spv::Op::OpAtomicUMin, cell, fault); });
            });
      k.Barrier();
      const Val fault = least.LoadLane(cell);
      if (groups > 1) {
        k.If(leader, [&] { k.Write(found, TFN_UINT32).Store(group, fault); });
        return;
      }
      k.Fail(
          leader & Ne(fault, kNone),
          target.AddCheck({.origin = placed.node.origin, .bounds = s.bounds}),
          [&](const Array& status) {
            const Val index = indices.At(fault);
            const Val high = index >> (BitsOf(index.type) == 64 ? 32 : 31);
            status.StoreLane(k.U32(kStatusPosition), fault);
            status.StoreLane(k.U32(kStatusIndexLow), To(index, Type::kU32));
            status.StoreLane(k.U32(kStatusIndexHigh), To(high, Type::kU32));
          });
    });
    if (groups == 1) return;
    faults = found;
  }
}

}  // namespace tfn::vulkan

// GATHER, SCATTER, and the check of their indices.

#include <algorithm>
#include <cmath>
#include <optional>

#include "backends/vulkan/kernels/index_space.h"
#include "backends/vulkan/kernels/nodes.h"
#include "backends/vulkan/kernels/running_total.h"
#include "backends/vulkan/kernels/sort.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

constexpr uint32_t kNone = ~uint32_t{0};
// Each thread looks at all of up to this many updates, with no sorting.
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

// Combines a scatter's updates with one element of each slice. All updates of
// an element meet in one thread, which rounds and stores their total once.
// `block` counts over the batches and the outer axis.
class Updater {
 public:
  // The dtype of totals.
  static tfn_dtype WideDType(const PlacedNode& placed) {
    const tfn_dtype dtype = DTypeOf(placed);
    return dtype == TFN_FLOAT16 || dtype == TFN_BFLOAT16 ? TFN_FLOAT32 : dtype;
  }

  Updater(Kernel& k, const PlacedNode& placed)
      : k_(k),
        placed_(placed),
        s_(placed),
        dtype_(DTypeOf(placed)),
        wide_(WideDType(placed)),
        updates_(k.Read(placed.inputs[2], dtype_)),
        picks_(k.Size(s_.picks)),
        slice_(k.Size(s_.slice)) {}

  Val Update(Val block, Val pick, Val column) const {
    return Cast(updates_.Load((block * picks_ + pick) * slice_ + column),
                dtype_, wide_);
  }

  RunningTotal Start(Val first) const {
    return {static_cast<tfn_op>(placed_.node.params[0]), wide_, first};
  }

  // `add` gives the total all updates of the element.
  void Apply(Val block, Val row, Val column,
             const std::function<void(const RunningTotal&)>& add) const {
    const Elements out = k_.Write(placed_.output, dtype_);
    const Val at = (block * k_.Size(s_.rows) + row) * slice_ + column;
    const RunningTotal total = Start(Cast(out.Load(at), dtype_, wide_));
    add(total);
    out.Store(at, Cast(total.get(), wide_, dtype_));
  }

 private:
  static tfn_dtype DTypeOf(const PlacedNode& placed) {
    const tfn_dtype dtype = placed.result().dtype;
    return placed.node.params[0] == 0 ? RawDType(dtype) : dtype;
  }

  Kernel& k_;
  const PlacedNode& placed_;
  const Indexing s_;
  tfn_dtype dtype_, wide_;
  Elements updates_;
  Val picks_, slice_;
};

// The thread of the first pick for a row applies all of that row's.
void ScatterFew(Target& target, const PlacedNode& placed) {
  const Indexing s(placed);
  Kernel k(target, placed.name);
  const Indices indices(k, placed);
  const Updater updater(k, placed);
  k.ForEachThread(s.batches * s.outer * s.picks * s.slice, [&](Val thread) {
    const Vals at = IndexSpace(k, {s.batches * s.outer, s.picks, s.slice})
                        .Coordinates(thread);
    const Val picks = k.Size(s.picks);
    const Val first = k.DivisorOf(s.outer).Split(at[0]).first * picks;
    const Val row = indices.Row(first + at[1]);
    const auto shares_row = [&](Val pick) {
      return Eq(indices.Row(first + pick), row);
    };
    const Var leads(Ne(row, kNone));
    k.For(k.U32(0), at[1], k.U32(1),
          [&](Val pick) { leads.set(leads.get() & !shares_row(pick)); });
    k.If(leads.get(), [&] {
      updater.Apply(at[0], row, at[2], [&](const RunningTotal& total) {
        k.For(at[1], picks, k.U32(1), [&](Val pick) {
          k.If(shares_row(pick),
               [&] { total.Add(updater.Update(at[0], pick, at[2])); });
        });
      });
    });
  });
}

// Once the picks are sorted by row, a row's are a run. So that no thread works
// for long, they are cut into chunks. A first kernel combines the picks at the
// start of each chunk that go on a run. In the second, the thread of a run's
// first pick goes to the end of its chunk, and then takes those totals.
void ScatterSorted(Target& target, const PlacedNode& placed) {
  constexpr int64_t kShortestChunk = 256;
  const Indexing s(placed);
  const Place order = target.Scratch(s.batches * s.picks * 4);
  const auto keys = [&](Kernel& k) -> std::function<Val(Val)> {
    return [indices = Indices(k, placed)](Val at) { return indices.Row(at); };
  };
  const Place sorted = EmitSort(
      target, {placed.name + " sort", s.batches, s.picks, TFN_UINT32, keys},
      order);

  const int64_t blocks = s.batches * s.outer;
  const int64_t chunk =
      std::max(kShortestChunk,
               static_cast<int64_t>(std::sqrt(static_cast<double>(s.picks))));
  const int64_t later_chunks = CeilDiv(s.picks, chunk) - 1;
  const tfn_dtype wide = Updater::WideDType(placed);
  const int64_t carry_count = blocks * later_chunks * s.slice;
  const Place carries =
      target.Scratch(std::max<int64_t>(carry_count, 1) * sdk::DTypeSize(wide));

  // The sorted picks of one block, for one column.
  struct Runs {
    Val RowAt(Val i) const { return rows.Load(first + Min(i, count - 1)); }
    Val UpdateAt(Val i) const {
      return updater.Update(block, picks.Load(first + i), column);
    }
    // Calls `visit` with begin, begin + step, ... while that is below `end` and
    // in the run of `row`.
    void Walk(Val row, Val begin, Val end, Val step,
              const std::function<void(Val)>& visit) const {
      const Var i(begin);
      row.shader->While(
          [&] { return (i.get() < Min(end, count)) & Eq(RowAt(i.get()), row); },
          [&] {
            visit(i.get());
            i.set(i.get() + step);
          });
    }

    Updater updater;
    Elements rows, picks;
    Val block, column, first, count;
  };
  const auto runs_of = [&](Kernel& k, const Vals& at) {
    const Val count = k.Size(s.picks);
    return Runs{Updater(k, placed),
                k.Read(sorted, TFN_UINT32),
                k.Read(order, TFN_UINT32),
                at[0],
                at[2],
                k.DivisorOf(s.outer).Split(at[0]).first * count,
                count};
  };

  if (later_chunks > 0) {
    Kernel k(target, placed.name + " chunks");
    k.ForEachThread(carry_count, [&](Val thread) {
      const Vals at =
          IndexSpace(k, {blocks, later_chunks, s.slice}).Coordinates(thread);
      const Runs runs = runs_of(k, at);
      const Val length = k.Size(chunk);
      const Val start = (at[1] + 1) * length;
      const Val row = runs.RowAt(start);
      k.If(Eq(runs.RowAt(start - 1), row), [&] {
        const RunningTotal total = runs.updater.Start(runs.UpdateAt(start));
        runs.Walk(row, start + 1, start + length, k.U32(1),
                  [&](Val i) { total.Add(runs.UpdateAt(i)); });
        k.Write(carries, wide).Store(thread, total.get());
      });
    });
  }

  Kernel k(target, placed.name);
  k.ForEachThread(blocks * s.picks * s.slice, [&](Val thread) {
    const Vals at =
        IndexSpace(k, {blocks, s.picks, s.slice}).Coordinates(thread);
    const Runs runs = runs_of(k, at);
    const Divisor chunks = k.DivisorOf(chunk);
    const Val end = (chunks.Split(at[1]).first + 1) * chunks.value();
    const Val row = runs.RowAt(at[1]);
    const Val leads = Eq(at[1], 0) | Ne(runs.RowAt(Max(at[1], 1) - 1), row);
    k.If(leads & Ne(row, kNone), [&] {
      runs.updater.Apply(at[0], row, at[2], [&](const RunningTotal& total) {
        runs.Walk(row, at[1], end, k.U32(1),
                  [&](Val i) { total.Add(runs.UpdateAt(i)); });
        runs.Walk(row, end, runs.count, chunks.value(), [&](Val i) {
          const Val carry =
              at[0] * k.Size(later_chunks) + chunks.Split(i).first - 1;
          total.Add(
              k.Read(carries, wide).Load(carry * k.Size(s.slice) + at[2]));
        });
      });
    });
  });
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
  if (picks > 0) ScatterFew(target, placed);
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

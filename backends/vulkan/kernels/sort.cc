#include "backends/vulkan/kernels/sort.h"

#include <utility>

#include "backends/vulkan/kernels/nodes.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

// Runs of this length are sorted by counting.
constexpr int64_t kFirstRun = 128;

struct Sorted {
  Place keys, order;
};

void SortRuns(Target& target, const Sort& sort, const Sorted& to) {
  Kernel k(target, sort.name);
  const auto key_at = sort.keys(k);
  const Divisor length = k.DivisorOf(sort.length);
  k.ForEachThread(sort.lines * sort.length, [&](Val thread) {
    const Val own = length.Split(thread).second;
    const Val line = thread - own;
    const Val first = own - own % kFirstRun;
    const Val key = key_at(thread);
    const Var place(line + first);
    k.For(first, Min(first + kFirstRun, length.value()), k.U32(1), [&](Val i) {
      const Val other = key_at(line + i);
      const Val before = (other < key) | (Eq(other, key) & (i < own));
      place.set(place.get() + To(before, Type::kU32));
    });
    k.Write(to.keys, sort.key_dtype).Store(place.get(), key);
    k.Write(to.order, TFN_UINT32).Store(place.get(), own);
  });
}

void MergeRuns(Target& target, const Sort& sort, int64_t run_length,
               const Sorted& from, const Sorted& to) {
  Kernel k(target, sort.name + " merge");
  const Elements keys = k.Read(from.keys, sort.key_dtype);
  const Divisor length = k.DivisorOf(sort.length);
  k.ForEachThread(sort.lines * sort.length, [&](Val thread) {
    const Val run = k.Size(run_length);
    const Val own = length.Split(thread).second;
    const Val line = thread - own;
    const Val start = own & -run;
    const Val second = Ne(start & run, 0);
    const Val key = keys.Load(thread);

    // Counts the elements of the other run that go before this one.
    const Val other = Min(start ^ run, length.value());
    const Var low(other), high(Min(other + run, length.value()));
    k.While([&] { return low.get() < high.get(); },
            [&] {
              const Val middle = (low.get() + high.get()) >> 1;
              const Val found = keys.Load(line + middle);
              const Val before = (found < key) | (second & Eq(found, key));
              low.set(Select(before, middle + 1, low.get()));
              high.set(Select(before, high.get(), middle));
            });
    const Val place = line + (own & !run) + (low.get() - other);
    k.Write(to.keys, sort.key_dtype).Store(place, key);
    k.Write(to.order, TFN_UINT32)
        .Store(place, k.Read(from.order, TFN_UINT32).Load(thread));
  });
}

}  // namespace

Place EmitSort(Target& target, const Sort& sort, Place order) {
  const int64_t count = sort.lines * sort.length;
  const auto room = [&](int64_t run) -> Sorted {
    return {target.Scratch(count * sdk::DTypeSize(sort.key_dtype)),
            run >= sort.length ? order : target.Scratch(count * 4)};
  };
  Sorted sorted = room(kFirstRun);
  SortRuns(target, sort, sorted);
  for (int64_t run = kFirstRun; run < sort.length; run *= 2) {
    const Sorted from = std::exchange(sorted, room(2 * run));
    MergeRuns(target, sort, run, from, sorted);
  }
  return sorted.keys;
}

void EmitArgSort(Target& target, const PlacedNode& placed) {
  const sdk::Value& x = placed.input(0);
  const auto keys = [&](Kernel& k) -> std::function<Val(Val)> {
    return [in = k.Read(placed.inputs[0], x.dtype),
            descending = Ne(k.Size(placed.node.params[0]), 0)](Val index) {
      const Val key = OrderKey(in.Load(index));
      return Select(descending, !key, key);
    };
  };
  EmitSort(target,
           {placed.name, x.elements() / x.dims.back(), x.dims.back(),
            sdk::DTypeSize(x.dtype) == 8 ? TFN_UINT64 : TFN_UINT32, keys},
           placed.output);
}

}  // namespace tfn::vulkan

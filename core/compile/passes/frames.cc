// The passes that let an FFT read the frames of a signal where they lie.

#include <optional>
#include <utility>

#include "core/compile/passes/passes.h"
#include "core/compile/passes/rewriter.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

// Integers that are `first + i * steps[0] + j * steps[1] + ...` at [i, j, ...].
// An axis of size 1 has the step 0.
struct Progression {
  // Whether all of them, with this shape, are in [0, limit).
  bool IsWithin(DimsView shape, int64_t limit) const {
    __int128 lowest = first;
    __int128 highest = first;
    for (size_t i = 0; i < steps.size(); ++i)
      (steps[i] < 0 ? lowest : highest) += __int128{steps[i]} * (shape[i] - 1);
    return lowest >= 0 && highest < limit;
  }

  // As it is broadcast to a higher rank.
  Progression WithRank(size_t rank) && {
    steps.insert(steps.begin(), rank - steps.size(), 0);
    return std::move(*this);
  }

  int64_t first = 0;
  Dims steps;
};

using Found = std::optional<Progression>;

Found OfConstant(const Tensor& values) {
  const int64_t count = values.num_elements();
  const auto is_small = [&](int64_t i) {
    return IntAt(values, i) >= 0 && IntAt(values, i) <= INT32_MAX;
  };
  const Dims dense = StridesOf(values.shape());
  Progression found = {IntAt(values, 0), Dims(dense.size())};
  if (!is_small(0)) return std::nullopt;
  for (size_t axis = 0; axis < dense.size(); ++axis) {
    if (values.shape()[axis] == 1) continue;
    if (!is_small(dense[axis])) return std::nullopt;
    found.steps[axis] = IntAt(values, dense[axis]) - found.first;
  }
  for (int64_t i = 0; i < count; ++i) {
    int64_t expected = found.first;
    for (size_t axis = 0; axis < dense.size(); ++axis)
      expected += i / dense[axis] % values.shape()[axis] * found.steps[axis];
    if (IntAt(values, i) != expected) return std::nullopt;
  }
  return found;
}

// Only for a reshape that adds or drops axes of size 1.
Found Reshaped(const Progression& x, DimsView from, DimsView to) {
  Progression result = {x.first, Dims(to.size())};
  size_t source = 0;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1) continue;
    while (from[source] == 1) ++source;
    if (from[source] != to[axis]) return std::nullopt;
    result.steps[axis] = x.steps[source++];
  }
  return result;
}

Found Combined(tfn_op op, Progression x, Progression y) {
  const auto is_flat = [](const Progression& p) {
    return p.steps == Dims(p.steps.size());
  };
  if (op == TFN_OP_MUL && !is_flat(y)) std::swap(x, y);
  if (op == TFN_OP_MUL && !is_flat(y)) return std::nullopt;
  for (size_t i = 0; i < x.steps.size(); ++i)
    x.steps[i] =
        op == TFN_OP_MUL ? x.steps[i] * y.first : x.steps[i] + y.steps[i];
  x.first = op == TFN_OP_MUL ? x.first * y.first : x.first + y.first;
  return x;
}

// What `id` holds, if it is made of ranges in at most `depth` steps, none of
// which can overflow. It must not be empty.
Found ProgressionOf(const Rewriter& r, ValueId id, int depth) {
  const Type& type = r.type(id);
  if (depth == 0 || !IsIn(type.dtype, kIndices)) return std::nullopt;
  if (const Tensor& values = r.constant(id)) return OfConstant(values);
  Found found;
  if (r.Producer(id, TFN_OP_IOTA) != nullptr)
    found = {0, {type.shape[0] > 1 ? 1 : 0}};
  if (const Instruction* reshape = r.Producer(id, TFN_OP_RESHAPE)) {
    const Type& source = r.type(reshape->inputs[0]);
    if (source.dtype != type.dtype) return std::nullopt;
    found = ProgressionOf(r, reshape->inputs[0], depth - 1);
    if (found) found = Reshaped(*found, source.shape, type.shape);
  }
  for (const tfn_op op : {TFN_OP_ADD, TFN_OP_MUL}) {
    const Instruction* const binary = r.Producer(id, op);
    if (binary == nullptr) continue;
    Found x = ProgressionOf(r, binary->inputs[0], depth - 1);
    Found y = x ? ProgressionOf(r, binary->inputs[1], depth - 1) : Found();
    if (!x || !y) return std::nullopt;
    found = Combined(op, std::move(*x).WithRank(type.shape.size()),
                     std::move(*y).WithRank(type.shape.size()));
  }
  return found && found->IsWithin(type.shape, INT32_MAX) ? found : Found();
}

// The indices of a gather, with the shape that they had before it made them
// flat. They are null unless they are a progression of two or more axes.
std::pair<Found, Dims> GridOf(const Rewriter& r, ValueId indices) {
  constexpr int kDepth = 8;
  if (const Tensor& values = r.constant(indices)) {
    // A row ends where the step changes.
    const int64_t count = values.num_elements();
    const auto step = [&](int64_t i) {
      return __int128{IntAt(values, i)} - IntAt(values, i - 1);
    };
    int64_t width = 2;
    while (width < count && step(width) == step(1)) ++width;
    if (width >= count || count % width != 0) return {};
    const Dims shape = {count / width, width};
    return {OfConstant(values.View(values.dtype(), shape)), shape};
  }
  const Instruction* const flat = r.Producer(indices, TFN_OP_RESHAPE);
  if (flat == nullptr) return {};
  const Type& grid = r.type(flat->inputs[0]);
  if (grid.rank() < 2 || grid.rank() + 2 > kMaxRank ||
      grid.dtype != r.type(indices).dtype) {
    return {};
  }
  return {ProgressionOf(r, flat->inputs[0], kDepth), grid.shape};
}

// Returns whether it has replaced a gather.
bool ViewWindows(Rewriter& r, Instruction& gather) {
  if (gather.op != TFN_OP_GATHER) return false;
  const Type x = r.type(gather.inputs[0]);  // [1, outer, length, inner].
  if (x.rank() != 4 || x.shape[0] != 1 ||
      r.type(gather.outputs[0]).num_elements() == 0) {
    return false;
  }
  const auto [at, grid] = GridOf(r, gather.inputs[1]);
  if (!at || !at->IsWithin(grid, x.shape[2])) return false;

  const int64_t inner = x.shape[3];
  Type windows = {x.dtype, {x.shape[1]}};
  Dims params = {at->first * inner, x.shape[1] > 1 ? x.shape[2] * inner : 0};
  for (size_t i = 0; i < grid.size(); ++i) {
    windows.shape.push_back(grid[i]);
    params.push_back(at->steps[i] * inner);
  }
  windows.shape.push_back(inner);
  params.push_back(inner > 1 ? 1 : 0);
  gather.inputs = {r.Emit(TFN_OP_STRIDED, {gather.inputs[0]}, std::move(params),
                          std::move(windows))};
  gather.op = TFN_OP_RESHAPE;
  gather.params.clear();
  return true;
}

bool FoldWindow(Rewriter& r, Instruction& fft) {
  if (fft.name() != "rfft" || fft.inputs.size() > 1) return true;
  const Instruction* const product = r.Producer(fft.inputs[0], TFN_OP_MUL);
  if (product == nullptr || r.uses(fft.inputs[0]) > 1) return true;
  const Type& frames = r.type(fft.inputs[0]);
  for (const int i : {0, 1}) {
    const Type& window = r.type(product->inputs[1 - i]);
    if (r.type(product->inputs[i]) == frames && window.rank() > 0 &&
        window.shape.back() == frames.shape.back() &&
        window.num_elements() == frames.shape.back()) {
      fft.inputs = {product->inputs[i], product->inputs[1 - i]};
      break;
    }
  }
  return true;
}

}  // namespace

void FoldWindows(Program& program) {
  Rewriter::RunEverywhere(program, FoldWindow);
}

void ViewGatheredWindows(Program& program) {
  bool any = false;
  Rewriter::RunEverywhere(program, [&](Rewriter& r, Instruction& instruction) {
    any |= ViewWindows(r, instruction);
    return true;
  });
  // Strides cannot express the gather's own shape, so its reshapes must merge.
  if (any) MergeViews(program);
}

}  // namespace tfn

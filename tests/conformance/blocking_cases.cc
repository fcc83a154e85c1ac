// Seeded shapes that are large enough for a backend to cut into tiles, blocks
// and threads, and loops that run for long enough to be compiled again.

#include <vector>

#include "tests/conformance/case.h"
#include "tests/conformance/control.h"
#include "tests/conformance/window.h"

namespace tfn::conformance {
namespace {

constexpr DType kFloat = DType::kFloat32;
constexpr DType kInt = DType::kInt32;

int64_t OneOf(CaseBuilder& c, DimsView choices) {
  return choices[c.Below(std::ssize(choices))];
}

// `rank` sizes whose product lies between a tenth of `most` and `most`.
Dims RandomShape(CaseBuilder& c, int64_t rank, int64_t most) {
  for (;;) {
    Dims shape(rank);
    for (int64_t& size : shape) {
      size = OneOf(c, {1, 2, 3, 5, 6, 16, 31, 64, 100, 257, 300, 700, 1024,
                       1500, 5000, 17000});
    }
    if (NumElements(shape) >= most / 10 && NumElements(shape) <= most)
      return shape;
  }
}

Case TiledCase(int seed) {
  CaseBuilder c("tiled", seed);
  const DType dtype = seed % 3 == 0 ? DType::kInt64 : kInt;
  const Dims shape =
      RandomShape(c, 1 + c.Below(4), seed % 10 == 0 ? 150000 : 30000);
  Dims axes, partial = shape;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (c.Below(2) == 0) axes.push_back(axis);
    if (c.Below(2) == 0) partial[axis] = 1;
  }
  const Term x = c.Input(dtype, shape);
  const Term index =
      prim::Reshape(prim::Iota(c.builder(), dtype, NumElements(shape)), shape);
  const Term y = x * c.Input(dtype, partial) + index;
  const Term total = prim::Reduce(TFN_OP_ADD, y, axes);
  const Term top = prim::Reduce(TFN_OP_MAX, x, axes);
  const Term last = c.Below(2) == 0 ? x - (total * 3 - top)
                                    : prim::Cast(prim::Less(x, y), dtype);
  return c.Finish({y, total, top, last});
}

Case BlockedProductCase(int seed) {
  CaseBuilder c("blocked matmul", seed);
  const DType dtype = seed % 5 == 0 ? DType::kFloat64 : kFloat;
  const Dims size = RandomShape(c, 3, 1500000);
  const int64_t batch = OneOf(c, {1, 1, 2});
  const bool flip_a = c.Below(2) == 0;
  const bool flip_b = c.Below(2) == 0;
  const Term a = c.Input(
      dtype, {batch, size[flip_a ? 1 : 0], size[flip_a ? 0 : 1]}, Data::kSmall);
  const Term b = c.Input(
      dtype, {OneOf(c, {1, batch}), size[flip_b ? 2 : 1], size[flip_b ? 1 : 2]},
      Data::kSmall);
  Term y = prim::MatMul(a, b, flip_a, flip_b);
  if (c.Below(2) == 0) y = y + c.Input(dtype, {size[2]}, Data::kSmall);
  if (c.Below(2) == 0) y = y + c.Input(dtype, y.shape(), Data::kSmall);
  return c.Finish({prim::Max(y, prim::Like(y, -20))}, kEitherZero);
}

Case WindowCase(CaseBuilder& c, const Window& w, tfn_op op, Data data,
                Tolerance tolerance) {
  const bool to_image = op == TFN_OP_CONV_INPUT_GRAD;
  const bool to_filter = op == TFN_OP_CONV_FILTER_GRAD;
  const Term a = c.Input(kFloat, to_image ? w.result() : w.image, data);
  const Term b = c.Input(kFloat, to_filter ? w.result() : w.filter(),
                         data == Data::kSmall ? data : Data::kPlain);
  const Dims shape = to_image ? w.image : to_filter ? w.filter() : w.result();
  Term y = c.builder().Emit(op, {a, b}, w.params, {kFloat, shape});
  if (c.Below(2) == 0) y = y + c.Input(kFloat, {shape[3]}, Data::kSmall);
  if (c.Below(2) == 0) y = y + c.Input(kFloat, shape, Data::kSmall);
  return c.Finish({prim::Max(y, prim::Like(y, -4))}, tolerance);
}

Case AnyWindowCase(int seed) {
  CaseBuilder c("any window", seed);
  const int64_t groups = OneOf(c, {1, 1, 2, 9, 37});
  const int64_t most = groups > 2 ? 1 + c.Below(2) : 13;
  const int64_t extra_filters = groups <= 2 && c.Below(2) == 0 ? 31 : 0;
  Window w = {{1 + c.Below(2), 1 + c.Below(14), 1 + c.Below(14),
               groups * (1 + c.Below(most))},
              groups * (1 + c.Below(most) + extra_filters)};
  for (int64_t limit : {5, 5, 3, 3, 3, 3})
    w.params.push_back(1 + c.Below(limit));
  for (int side = 0; side < 4; ++side) w.params.push_back(c.Below(4));
  w.params.push_back(groups);
  return WindowCase(c, w, TFN_OP_CONV + seed % 3, Data::kSmall, kEitherZero);
}

// The shapes for which a backend might use Winograd's method.
Case ThreeByThreeCase(int seed) {
  CaseBuilder c("3x3 window", seed);
  const bool wide = seed % 5 == 0;
  const Dims channels = wide ? Dims{16, 131} : Dims{16, 19, 32};
  const int64_t in = OneOf(c, channels);
  Window w = {{wide ? 1 : 3, 12 + c.Below(5), 12 + c.Below(9), in},
              in > 32 ? 17 : OneOf(c, channels),
              {3, 3, 1, 1, 1, 1}};
  for (int side = 0; side < 4; ++side) w.params.push_back(c.Below(4));
  w.params.push_back(1);
  const tfn_op op = TFN_OP_CONV + seed % 3;
  const int64_t terms = op == TFN_OP_CONV_FILTER_GRAD
                            ? NumElements(w.result()) / w.channels_out
                            : 9 * (in + w.channels_out);
  return WindowCase(c, w, op, seed % 4 == 0 ? Data::kSprinkled : Data::kPlain,
                    SumOf(2 * terms));
}

// New values of the same type from old ones, with many chances to overwrite one
// too soon.
Terms Shuffle(CaseBuilder& c, Terms values, Term counter, int depth) {
  const auto count = std::ssize(values);
  const auto any = [&] { return values[c.Below(std::ssize(values))]; };
  for (int64_t steps = c.Below(6); steps > 0; --steps) {
    const Term x = any();
    const int64_t n = x.num_elements();
    const int64_t kind = c.Below(depth > 0 ? 8 : 6);
    const Term y = any();
    if (kind == 0) values.push_back(prim::Slice(x, {n - 1}, {n}, {-1}));
    if (kind == 1 || kind == 2) values.push_back(x * 3 - y);
    if (kind == 3)
      values.push_back(prim::Select(prim::Less(x, y), x + counter, y));
    if (kind == 4) values.push_back(x + prim::Reduce(TFN_OP_MAX, y, {0}));
    if (kind == 5) {
      const Term at = prim::Binary(TFN_OP_FLOOR_MOD, counter,
                                   prim::Like(counter, static_cast<double>(n)));
      const Term updated = prim::Scatter(
          TFN_OP_ADD, prim::Reshape(x, {1, 1, n, 1}),
          prim::Reshape(at, {1, 1, 1}),
          prim::Reshape(prim::SliceAxis(y, 0, 0, 1), {1, 1, 1, 1}));
      values.push_back(prim::Reshape(updated, {n}));
    }
    if (kind == 6) {
      const auto branch = [&](const Terms& v) {
        return Shuffle(c, {v[0], v[1]}, v[2], depth - 1);
      };
      const Term even = prim::Equal(prim::And(counter, prim::Like(counter, 1)),
                                    prim::Like(counter, 0));
      for (Term result : If(even, {x, y, counter}, branch, branch))
        values.push_back(result);
    }
    if (kind == 7) {
      const Terms state =
          Counted({counter, x, y, counter + 2}, [&](const Terms& v) {
            return Shuffle(c, {v[1], v[2]}, v[0], depth - 1);
          });
      values.insert(values.end(), state.begin() + 1, state.end());
    }
  }
  Terms results;
  for (int64_t i = 0; i < count; ++i) {
    results.push_back(c.Below(2) == 0 ? any() : values[values.size() - 1 - i]);
  }
  return results;
}

Case NestedLoopCase(int seed) {
  CaseBuilder c("nested loops", seed);
  const bool hot = seed % 20 == 0;
  const Dims shape = {hot ? 1 : OneOf(c, {1, 5, 300, 1500})};
  Terms inputs = {c.Int(0)};
  for (int i = 0; i < 4; ++i) inputs.push_back(c.Input(kInt, shape));
  inputs.push_back(c.Int(hot ? 2100 : static_cast<int32_t>(c.Below(5))));
  return c.Finish(Counted(inputs, [&](const Terms& v) {
    Terms next = Shuffle(c, {v[1], v[2], v[3], v[4]}, v[0], 2);
    next.pop_back();  // The fourth is an invariant.
    return next;
  }));
}

Case LateFailureCase() {
  CaseBuilder c("a long loop fails late");
  return c.FinishFailing(
      Counted({c.Int(-5000), c.Int(0), c.Int(1)},
              [](const Terms& v) { return Terms{v[1] + 100000 / v[0]}; }));
}

}  // namespace

void BlockingCases(const Check& check) {
  for (int seed = 0; seed < 150; ++seed) check(TiledCase(seed));
  for (int seed = 0; seed < 80; ++seed) check(BlockedProductCase(seed));
  for (int seed = 0; seed < 300; ++seed) check(AnyWindowCase(seed));
  for (int seed = 0; seed < 30; ++seed) check(ThreeByThreeCase(seed));
  for (int seed = 0; seed < 400; ++seed) check(NestedLoopCase(seed));
  check(LateFailureCase());
}

}  // namespace tfn::conformance

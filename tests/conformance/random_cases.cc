// Seeded random programs, which find what no one thought to write down.

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "tests/conformance/case.h"

namespace tfn::conformance {
namespace {

constexpr int kProgramsOfEachDType = 150;
constexpr int64_t kMostElements = 20000;

// A value, with bounds on its size and, in epsilons, on its error.
struct Node {
  Term term;
  double size = 1;
  double error = 0;
};

class Generator {
 public:
  Generator(DType dtype, int seed) : dtype_(dtype), c_("random", dtype, seed) {}

  Case Generate() {
    constexpr std::array<int64_t, 8> kSizes = {1, 2, 3, 4, 5, 8, 17, 33};
    Dims shape(1 + c_.Below(3));
    for (int64_t& size : shape) size = kSizes[c_.Below(kSizes.size())];
    nodes_ = {{c_.Input(dtype_, shape)}};
    for (int64_t steps = 3 + c_.Below(14); steps > 0; --steps) {
      Node next = Extend(Pick());
      if (IsFloat(dtype_) && next.size > 8) {
        next = {prim::Unary(TFN_OP_TANH, next.term), 1, next.error + 8};
      }
      // A loose bound would let a wrong result pass.
      if (!IsFloat(dtype_) || next.error < 10000) nodes_.push_back(next);
    }
    const std::array<Node, 3> outputs = {nodes_.back(), Pick(), Pick()};
    const double error = std::ranges::max(outputs, {}, &Node::error).error;
    return c_.Finish({outputs[0].term, outputs[1].term, outputs[2].term},
                     {0, 2 * error, false});
  }

 private:
  // Prefers the latest, which makes long chains.
  Node Pick() {
    return c_.Below(2) == 0 ? nodes_.back()
                            : nodes_[c_.Below(std::ssize(nodes_))];
  }

  // A value that broadcasts with `x`.
  Node Partner(Term x) {
    const Node other = Pick();
    const auto both = Broadcast(x.shape(), other.term.shape());
    if (both.ok() && both->num_elements() <= kMostElements) return other;
    return Fresh(x);
  }

  Node Fresh(Term x) {
    Dims shape = x.shape();
    for (int64_t& size : shape) size = c_.Below(3) == 0 ? 1 : size;
    return {c_.Input(dtype_, shape)};
  }

  Term View(Term x, int64_t axis) {
    Dims order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[axis], order[c_.Below(x.rank())]);
    Dims shape = x.shape();
    Dims start(x.rank(), 0);
    Dims steps(x.rank(), 1);
    switch (c_.Below(4)) {
      case 0:
        return prim::Transpose(x, order);
      case 1:
        std::ranges::reverse(shape);
        return prim::Reshape(x, shape);
      case 2:
        start[axis] = c_.Below(shape[axis]);
        steps[axis] = 1 + c_.Below(2);
        shape[axis] = (shape[axis] - start[axis] - 1) / steps[axis] + 1;
        return prim::Slice(x, start, shape, steps);
      default:
        start[axis] = shape[axis] - 1;
        steps[axis] = -1;
        return prim::Slice(x, start, shape, steps);
    }
  }

  Node Elementwise(const Node& x) {
    const Node y = c_.Below(3) == 0 ? Fresh(x.term) : Partner(x.term);
    const double larger = std::max(x.size, y.size);
    const double either = std::max(x.error, y.error);
    switch (c_.Below(6)) {
      case 0:
      case 1:
        return {prim::Binary(c_.Below(2) == 0 ? TFN_OP_ADD : TFN_OP_SUB, x.term,
                             y.term),
                x.size + y.size, x.error + y.error + x.size + y.size};
      case 2:
        return {x.term * y.term, x.size * y.size,
                x.error * y.size + y.error * x.size + x.size * y.size};
      case 3:
        return {prim::Binary(c_.Below(2) == 0 ? TFN_OP_MAX : TFN_OP_MIN, x.term,
                             y.term),
                larger, either};
      case 4: {  // A float is compared only while it is still exact.
        const Term test =
            IsFloat(dtype_) && x.error > 0 ? Fresh(x.term).term : x.term;
        return {
            prim::Select(prim::Less(test, prim::Like(test, 0)), x.term, y.term),
            larger, either};
      }
      default:
        if (IsFloat(dtype_)) {
          return {prim::Unary(TFN_OP_SIGMOID, -x.term), 1, x.error + 8};
        }
        return {prim::Binary(
            TFN_OP_XOR,
            prim::Binary(TFN_OP_FLOOR_DIV, x.term, prim::Like(x.term, 7)),
            y.term)};
    }
  }

  Node Extend(const Node& x) {
    const int64_t axis = c_.Below(x.term.rank());
    const int64_t kind = c_.Below(12);
    const bool may_grow = x.term.num_elements() * 5 <= kMostElements;
    if (kind < 3) return {View(x.term, axis), x.size, x.error};
    if (kind == 3)
      return {prim::Reduce(TFN_OP_MAX, x.term, {axis}), x.size, x.error};
    if (kind == 4) {
      const auto n = static_cast<double>(x.term.dim(axis));
      return {prim::Reduce(TFN_OP_ADD, x.term, {axis}), n * x.size,
              n * (x.error + 4 * x.size)};
    }
    if (kind == 5 && may_grow) {
      return {prim::Concat({x.term, -x.term}, axis), x.size, x.error};
    }
    if (kind == 6 && may_grow && x.term.rank() > 1) {
      const auto n = static_cast<double>(x.term.dim(-1));
      const Term matrix = c_.Input(dtype_, {x.term.dim(-1), 1 + c_.Below(5)});
      return {prim::MatMul(x.term, matrix), n * x.size,
              n * (x.error + 4 * x.size)};
    }
    return Elementwise(x);
  }

  const DType dtype_;
  CaseBuilder c_;
  std::vector<Node> nodes_;
};

}  // namespace

void RandomCases(const Check& check) {
  using enum DType;
  for (DType dtype : {kFloat32, kFloat64, kInt32, kInt64, kInt8}) {
    const int count = kProgramsOfEachDType * (dtype == kFloat32 ? 4 : 1);
    for (int seed = 0; seed < count; ++seed) {
      check(Generator(dtype, seed).Generate());
    }
  }
}

}  // namespace tfn::conformance

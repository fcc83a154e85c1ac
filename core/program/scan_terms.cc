#include "core/program/scan_terms.h"

namespace tfn::prim {
namespace {

using Element = Monoid::Element;

Element Reshaped(Element x, DimsView shape) {
  for (Term& term : x) term = Reshape(term, shape);
  return x;
}

// With three axes. The functions after this work along the middle one.
Element Around(const Element& x, int64_t axis) {
  const Dims shape = x[0].shape();
  return Reshaped(x, {NumElements(DimsView(shape).first(axis)), shape[axis],
                      NumElements(DimsView(shape).subspan(axis + 1))});
}

Element Take(Element x, int64_t start, int64_t count, int64_t step = 1) {
  for (Term& term : x) {
    term = Slice(term, {0, start, 0}, {term.dim(0), count, term.dim(2)},
                 {1, step, 1});
  }
  return x;
}

Element Join(Element first, const Element& second, int64_t axis = 1) {
  if (second[0].dim(axis) == 0) return first;
  for (size_t i = 0; i < first.size(); ++i)
    first[i] = Concat({first[i], second[i]}, axis);
  return first;
}

Element Identity(const Monoid& monoid, Element like) {
  for (size_t i = 0; i < like.size(); ++i) {
    like[i] = BroadcastTo(Like(like[i], monoid.identity[i]),
                          {like[i].dim(0), 1, like[i].dim(2)});
  }
  return like;
}

Element CombineNeighbours(const Monoid& monoid, const Element& x) {
  const int64_t pairs = x[0].dim(1) / 2;
  return monoid.combine(Take(x, 0, pairs, 2), Take(x, 1, pairs, 2));
}

// The running totals of neighbouring pairs are those at the odd places, and one
// more element gives those at the even ones.
Element RunningTotals(const Monoid& monoid, const Element& x) {
  const Dims shape = x[0].shape();
  const int64_t n = shape[1];
  if (n < 2) return x;
  const Element odd = RunningTotals(monoid, CombineNeighbours(monoid, x));
  const int64_t later = (n - 1) / 2;
  const Element even = Join(
      Take(x, 0, 1), monoid.combine(Take(odd, 0, later), Take(x, 2, later, 2)));
  const Element mixed = Reshaped(Join(Take(even, 0, n / 2), odd, 2),
                                 {shape[0], n - n % 2, shape[2]});
  return Join(mixed, Take(even, n / 2, n % 2));
}

}  // namespace

Element Reduce(const Monoid& monoid, const Element& x, int64_t axis) {
  Element rest = Around(x, axis);
  if (rest[0].dim(1) == 0) rest = Identity(monoid, rest);
  while (rest[0].dim(1) > 1) {
    const int64_t n = rest[0].dim(1);
    rest = Join(CombineNeighbours(monoid, rest), Take(rest, n - 1, n % 2));
  }
  Dims shape = x[0].shape();
  shape[axis] = 1;
  return Reshaped(rest, shape);
}

Element Scan(const Monoid& monoid, const Element& x, int64_t axis,
             bool exclusive, bool reverse) {
  if (x[0].num_elements() == 0) return x;
  const int64_t n = x[0].dim(axis);
  const auto in_order = [&](const Element& all) {
    return reverse ? Take(all, n - 1, n, -1) : all;
  };
  Element totals = RunningTotals(monoid, in_order(Around(x, axis)));
  if (exclusive)
    totals = Join(Identity(monoid, totals), Take(totals, 0, n - 1));
  return Reshaped(in_order(totals), x[0].shape());
}

}  // namespace tfn::prim

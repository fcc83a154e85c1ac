// Walks over strided elements, and moves them without looking at them.

#ifndef CORE_PROGRAM_REFERENCE_LAYOUT_H_
#define CORE_PROGRAM_REFERENCE_LAYOUT_H_

#include <array>
#include <cstdint>
#include <initializer_list>

#include "absl/container/inlined_vector.h"
#include "core/tensor/tensor.h"

namespace tfn::reference {

// The strides that read a dense `shape` as if broadcast to `rank` axes.
Dims BroadcastStrides(DimsView shape, size_t rank);

// Visits an index space in row-major order, in rows that are as long as the
// strides of up to three operands allow:
//
//   for (Rows row(shape, {a_strides, b_strides}); !row.done(); row.Next())
class Rows {
 public:
  Rows(DimsView shape, std::initializer_list<DimsView> strides);

  bool done() const { return done_; }
  void Next();

  int64_t length() const { return row_.size; }
  // How many elements came before this row.
  int64_t position() const { return position_; }
  int64_t start(int operand) const { return starts_[operand]; }
  int64_t step(int operand) const { return row_.strides[operand]; }

 private:
  using PerOperand = std::array<int64_t, 3>;
  struct Axis {
    int64_t size = 1;
    PerOperand strides{};
    int64_t index = 0;
  };

  Axis row_;
  absl::InlinedVector<Axis, 4> outer_;  // The fastest first.
  PerOperand starts_{};
  int64_t position_ = 0;
  bool done_ = false;
};

// Elements `start`, `start + step`, ... of an array.
struct Run {
  int64_t start = 0;
  int64_t step = 1;
};

// Counts the characters that this thread's kernel writes, which no shape
// bounds. Add throws std::bad_alloc if there is no room for them.
struct TextTally {
  static void Reset();
  static void Add(size_t bytes);
};

// Copies `count` elements of any dtype, strings included.
void CopyRun(DType dtype, const void* from, Run source, void* to, Run target,
             int64_t count);
inline void CopyRun(const Tensor& from, Run source, Tensor& to, Run target,
                    int64_t count) {
  CopyRun(to.dtype(), from.raw(), source, to.mutable_raw(), target, count);
}

}  // namespace tfn::reference

#endif  // CORE_PROGRAM_REFERENCE_LAYOUT_H_

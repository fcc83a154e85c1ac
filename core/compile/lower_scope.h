// The state of a segment while it is lowered, and of each region in it.

#ifndef CORE_COMPILE_LOWER_SCOPE_H_
#define CORE_COMPILE_LOWER_SCOPE_H_

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/compile/lower_context.h"
#include "core/tensor/random_streams.h"

namespace tfn {

// What all nodes of one segment share.
struct SegmentState {
  // An input of the program that the host takes from a stream for each run.
  struct Draw {
    StreamId stream;
    Term term;
    bool is_run = false;  // See BeginDraws. The program counts its draws.
  };

  absl::Span<const Tensor* const> inputs;  // Those of the call at hand.
  std::vector<Draw> draws;
  // How many instructions come before the first write to a variable, or -1.
  int64_t first_write = -1;
  // An input whose value a node needed, or -1. Lowering then starts again with
  // that input pinned: see Specialize.
  int32_t wanted = -1;
  bool is_burst = false;  // See LowerBurst.
  bool assumes = false;   // See LowerContext::Assume.
};

// A *cell* is state that a graph keeps outside its edges, such as a variable's
// value, and that a program must pass through its inputs and outputs.
struct CellId {
  enum class Kind : uint8_t {
    kVariable,    // `index` is the segment input that holds the handle.
    kFirstDraw,   // Of the run of draws at `index`.
    kDrawCount,   // The int64 number of draws that have been taken of it.
    kAssumption,  // An int32 zero, whose computation fails if one is wrong.
  };

  Kind kind;
  int32_t index = 0;

  auto operator<=>(const CellId&) const = default;
};

// A program that is being built: the segment's own, or a region of it.
class LowerScope {
 public:
  struct Cell {
    Term entry;  // The value at the program's start; null if there is none.
    Term value;
    bool written = false;
  };

  LowerScope(SegmentState& segment, ProgramBuilder& builder,
             LowerScope* outer = nullptr)
      : segment_(segment), builder_(builder), outer_(outer) {}

  SegmentState& segment() const { return segment_; }
  ProgramBuilder& builder() const { return builder_; }
  bool is_region() const { return outer_ != nullptr; }
  LowerScope& outermost() { return is_region() ? outer_->outermost() : *this; }

  Term TermOf(const Lowered& value) const;

  // A region gets an input for a cell when it first asks for it.
  Cell& cell(CellId id);
  std::map<CellId, Cell>& cells() { return cells_; }
  void Define(CellId id, Term value) { cells_[id] = {value, value}; }
  void Write(CellId id, Term value);

  // An input of this region that always has the value of `outside`.
  Term Enter(Term outside);
  // Notes that `input`, of the segment's own program, is the segment's `index`.
  void SetSource(Term input, int32_t index) { sources_[input.id()] = index; }
  // If `value` is computed only from a few integer inputs of the segment,
  // returns one of those, to be pinned. Else returns -1.
  int32_t DecidingInput(Term value) const;

 private:
  SegmentState& segment_;
  ProgramBuilder& builder_;
  LowerScope* const outer_;
  std::map<CellId, Cell> cells_;
  // For an input: the value in the outer program, or else the segment's input.
  absl::flat_hash_map<ValueId, int32_t> sources_;
};

}  // namespace tfn

#endif  // CORE_COMPILE_LOWER_SCOPE_H_

// Lowers some steps of a graph to one program, for the shapes of one call.

#ifndef CORE_COMPILE_SEGMENT_H_
#define CORE_COMPILE_SEGMENT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/compile/passes/passes.h"
#include "core/graph/graph.h"
#include "core/program/program.h"
#include "core/tensor/random_streams.h"

namespace tfn {

// Consecutive steps of a graph, with no host step or change of device among
// them. It is the most that one segment can hold, whatever the shapes.
struct StepRange {
  // The longest range that starts at step `begin`.
  StepRange(const Graph& graph, int32_t begin);

  const Graph& graph;
  int32_t begin;
  int32_t end;
  std::vector<int32_t> inputs;  // The slots that it reads and does not fill.
};

// The first steps of a range as one program: all of them, unless something that
// depends on the shapes ends it early.
struct Segment {
  // Where an input of the program comes from, or where an output goes.
  struct Place {
    enum class Kind : uint8_t {
      kSlot,
      kVariable,  // The one whose handle is in the slot `index`.
      kDraw,      // `draws[index]`; as an output, how many of them were used.
    };
    Kind kind;
    int32_t index;
  };
  // Random state that the host takes from a stream before each run.
  struct Draw {
    StreamId stream;
    bool is_run;  // See BeginDraws.
  };
  struct Move {
    int32_t from;
    int32_t to;
  };

  // The step after its last. If that is the range's first, there is no
  // program, and the step must run on the host.
  int32_t end = 0;
  std::string stop_reason;  // Why it ends before the range does.

  Program program;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  std::vector<Draw> draws;     // All are taken, in order.
  std::vector<Move> forwards;  // Slots that get an input as it is.
  FoldedConstants folded;
  bool is_burst = false;  // See LowerBurst.
};

// `inputs` are the values of the range's inputs, with their variables locked.
// The segment is right for every call that has the same types as this one, the
// same variables repeated among its handles, and the same values in the
// `pinned` inputs.
//
// A *pinned* input is compiled as a constant. When a shape turns out to depend
// on an input's value, this pins that input too; or returns nullopt, if not
// `may_pin`.
//
// A node that cannot be lowered ends the segment, so that errors come in
// program order. It is an error only as the first, and if it cannot run on the
// host.
//
// The program keeps the composites that `target` claims: see InlineComposites.
absl::StatusOr<std::optional<Segment>> Specialize(
    const StepRange& range, absl::Span<const Tensor* const> inputs,
    std::vector<bool>& pinned, bool may_pin, const Target* target);

}  // namespace tfn

#endif  // CORE_COMPILE_SEGMENT_H_

// Specialises a stretch of a graph to the shapes of one call.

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

// Steps of a graph's schedule that no host step or change of device divides.
struct Stretch {
  // The longest one that starts at this step.
  Stretch(const Graph& graph, int32_t begin);

  const Graph& graph;
  int32_t begin;
  int32_t end;
  std::vector<int32_t> inputs;  // The slots that it reads and does not fill.
};

// The first steps of a stretch, as one program.
struct Segment {
  // Where an input of the program comes from, or where an output goes.
  struct Place {
    enum class Kind : uint8_t {
      kSlot,
      kVariable,  // The one whose handle is in the slot `index`.
      kDraw,      // As an output, how many draws were taken of that run.
    };
    Kind kind;
    int32_t index;
  };
  struct Draw {
    StreamId stream;
    bool is_run;  // See BeginDraws.
  };
  struct Move {
    int32_t from;
    int32_t to;
  };

  // The step after its last. If that is the stretch's first, there is no
  // program, and the step must run on the host.
  int32_t end = 0;
  std::string stop_reason;  // Why it ends before the stretch does.

  Program program;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  std::vector<Draw> draws;     // All are taken, in order.
  std::vector<Move> forwards;  // Slots that get an input as it is.
  FoldedConstants folded;
  bool is_burst = false;  // See LowerBurst.
};

// `inputs` are the values of the stretch's inputs, with their variables locked.
// The segment is right for all calls that match this one in types, in which
// handles are of one variable, and in the values of the `pinned` inputs. More
// are pinned as shapes turn out to depend on them; if that is not allowed, the
// result is then nothing.
//
// A node that cannot be lowered ends the segment, so that errors come in
// program order. It is an error only as the first, and if it cannot run on the
// host.
//
// The program keeps the composites that `target` claims: see InlineComposites.
absl::StatusOr<std::optional<Segment>> Specialize(
    const Stretch& stretch, absl::Span<const Tensor* const> inputs,
    std::vector<bool>& pinned, bool may_pin = true,
    const Target* target = nullptr);

}  // namespace tfn

#endif  // CORE_COMPILE_SEGMENT_H_

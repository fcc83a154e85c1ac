// Operations are visited from last to first. Each joins the first group that
// reads its result, if that group reads it at the very point where it would be
// computed. An operation thus only moves later, and never past a reader, so no
// cycle can form.

#include "backends/common/fusion.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "backends/common/epilogue.h"
#include "backends/common/fused_loop.h"
#include "backends/common/layout.h"
#include "backends/common/view_folding.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::fusion {
namespace {

namespace sdk = tracefn::sdk;

// The element counts at which an index space is cut into axes, ascending. Each
// divides the next.
using Cuts = std::vector<int64_t>;

// False if the layout's axes do not nest with those cut so far.
bool AddCuts(const Layout& layout, Cuts& cuts) {
  int64_t cut = 1;
  for (const Axis& axis : layout | std::views::reverse) {
    cut *= axis.size;
    const auto above = std::ranges::lower_bound(cuts, cut);
    if (above != cuts.end() && *above == cut) continue;
    if (above != cuts.end() && *above % cut != 0) return false;
    if (above != cuts.begin() && cut % *std::prev(above) != 0) return false;
    cuts.insert(above, cut);
  }
  return true;
}

// The same map, with an axis for each cut.
Layout Refine(const Layout& layout, const Cuts& cuts) {
  Layout refined(cuts.size());
  int64_t unit = 1;
  for (size_t i = 0; i < cuts.size(); unit = cuts[i++]) {
    refined[cuts.size() - 1 - i] = {cuts[i] / unit, OffsetAt(layout, unit)};
  }
  return refined;
}

// A map over rows as a map over their points.
Layout OverRows(Layout layout, int64_t row_length) {
  layout.push_back({row_length, 0});
  return Coalesce(layout);
}

// The row length if this sends each point to the number of its row, or else 0.
int64_t RowLengthOf(const Layout& layout) {
  const bool by_rows =
      layout.size() == 1 || (layout.size() == 2 && layout[0].stride == 1);
  return by_rows && layout.back().stride == 0 ? layout.back().size : 0;
}

struct Member {
  Operation* operation;
  bool per_row;
};

struct Group {
  int64_t points = 0;  // 0 for a node that cannot be fused.
  Cuts cuts;
  Layout reduction;             // Empty until a member needs rows.
  std::vector<Member> members;  // Last first.
};

struct Read {
  int group;
  const View* view;
};

class Planner {
 public:
  Planner(const sdk::Program& program, const FusionLimits& limits)
      : program_(program),
        limits_(limits),
        folded_(FoldViews(program, limits.strided_placement)),
        reads_(program.values.size()),
        reduced_row_(program.values.size()),
        instruction_of_(program.values.size(), -1) {}

  FusedProgram Run() && {
    FindRowResults();
    for (const View& output : folded_.outputs) {
      reads_[output.root].push_back({-1, &output});
    }
    for (Operation& operation : folded_.operations | std::views::reverse) {
      if (IsNeeded(operation)) Place(operation);
    }
    FusedProgram fused;
    fused.tasks.reserve(groups_.size());
    for (int g = static_cast<int>(groups_.size()); g-- > 0;) {
      Operation& last = *groups_[g].members[0].operation;
      fused.tasks.push_back(
          last.fusible()
              ? Task{.loop = BuildLoop(g)}
              : Task{.node = last.node, .operands = std::move(last.operands)});
    }
    fused.outputs = std::move(folded_.outputs);
    return fused;
  }

 private:
  int64_t ShortRowLength(const Layout& layout) const {
    const int64_t length = RowLengthOf(layout);
    return length <= limits_.row_length ? length : 0;
  }

  // Marks the results of short row reductions, and what is computed from them.
  void FindRowResults() {
    for (const Operation& operation : folded_.operations) {
      if (!operation.fusible() || operation.op == TFN_OP_IOTA) continue;
      int64_t& length = reduced_row_[operation.result];
      if (operation.op == TFN_OP_REDUCE) {
        length = ShortRowLength(operation.reduction);
        continue;
      }
      for (const View& view : operation.operands) {
        if (view.root >= 0 && length == 0 && IsDense(view.layout) &&
            program_.values[view.root].elements() == operation.points) {
          length = reduced_row_[view.root];
        }
      }
    }
  }

  // Nothing reads the operand of an empty result, however large it is.
  bool IsNeeded(const Operation& operation) const {
    return !operation.fusible() || !reads_[operation.result].empty() ||
           sdk::CanFail(program_, *operation.node);
  }

  void Place(Operation& operation) {
    if (operation.fusible()) {
      // Groups are numbered from the last, so the first reader has the highest.
      int first_reader = -1;
      for (const Read& read : reads_[operation.result]) {
        first_reader = std::max(first_reader, read.group);
      }
      if (first_reader >= 0 && Join(operation, first_reader)) return;
      const int next = static_cast<int>(groups_.size()) - 1;
      if (next > first_reader && Join(operation, next)) return;
    }
    groups_.push_back({.points = operation.points});
    const int group = static_cast<int>(groups_.size()) - 1;
    if (operation.fusible()) {
      // Its layouts all come from one shape, so they nest.
      Join(operation, group);
    } else {
      Enter(operation, group, false);
    }
  }

  // Whether each read of the operation's result in the group is through
  // `layout`.
  bool ReadsOnly(const Operation& operation, int group,
                 const Layout& layout) const {
    const int64_t size =
        sdk::DTypeSize(program_.values[operation.result].dtype);
    return std::ranges::all_of(reads_[operation.result], [&](const Read& read) {
      return read.group != group ||
             (read.view->byte_offset == 0 && read.view->layout == layout &&
              sdk::DTypeSize(read.view->dtype) == size);
    });
  }

  bool IsReadBy(const Operation& operation, int group) const {
    return std::ranges::any_of(reads_[operation.result], [&](const Read& read) {
      return read.group == group;
    });
  }

  bool Join(Operation& operation, int g) {
    Group& group = groups_[g];
    if (group.points == 0 || std::ssize(group.members) >= limits_.operations) {
      return false;
    }
    if (limits_.transposes_apart && !group.members.empty() &&
        (operation.is_large_transpose ||
         group.members[0].operation->is_large_transpose)) {
      return false;
    }
    const bool reduces = operation.op == TFN_OP_REDUCE;
    const bool per_row = operation.points != group.points;
    const int64_t row_length = group.points / operation.points;
    Layout placement = Coalesce(Layout{{operation.points, 1}});
    if (per_row) {
      if (reduces || operation.points * row_length != group.points ||
          reduced_row_[operation.result] != row_length || row_length == 0 ||
          !IsReadBy(operation, g)) {
        return false;
      }
      placement = OverRows(std::move(placement), row_length);
    } else if (reduces) {
      placement = operation.reduction;
      if (ShortRowLength(placement) == 0 && IsReadBy(operation, g))
        return false;
    }
    const bool needs_rows = per_row || reduces;
    if (needs_rows && !group.reduction.empty() &&
        group.reduction != placement) {
      return false;
    }
    if (!ReadsOnly(operation, g, placement)) return false;

    Cuts cuts = group.cuts;
    if (!AddCuts(placement, cuts)) return false;
    for (const View& view : operation.operands) {
      if (view.root < 0) continue;
      if (!(per_row ? AddCuts(OverRows(view.layout, row_length), cuts)
                    : AddCuts(view.layout, cuts))) {
        return false;
      }
    }
    group.cuts = std::move(cuts);
    if (needs_rows) group.reduction = std::move(placement);
    if (per_row) {
      for (View& view : operation.operands) {
        view.layout = OverRows(std::move(view.layout), row_length);
      }
    }
    Enter(operation, g, needs_rows);
    return true;
  }

  void Enter(Operation& operation, int group, bool per_row) {
    groups_[group].members.push_back({&operation, per_row});
    for (const View& view : operation.operands) {
      if (view.root >= 0) reads_[view.root].push_back({group, &view});
    }
  }

  static int32_t Append(FusedLoop& loop, const Instruction& instruction) {
    loop.code.push_back(instruction);
    return static_cast<int32_t>(loop.code.size() - 1);
  }

  // The instruction that gives an operand of a member of the group.
  int32_t Fetch(FusedLoop& loop, const Group& group, const Operation& operation,
                const View& view, bool per_row) const {
    Instruction fetch = {
        .op = kConstant, .dtype = view.dtype, .per_row = per_row};
    if (view.root < 0) {
      fetch.immediate = operation.bits;
      return Append(loop, fetch);
    }
    if (const int32_t made = instruction_of_[view.root]; made >= 0) {
      if (loop.code[made].dtype == view.dtype) return made;
      return Append(loop, {.op = TFN_OP_RESHAPE,
                           .dtype = view.dtype,
                           .operands = {made, -1, -1},
                           .per_row = loop.code[made].per_row});
    }
    const void* constant = program_.values[view.root].constant;
    if (constant != nullptr && std::ranges::all_of(view.layout, [](Axis axis) {
          return axis.stride == 0;
        })) {
      std::memcpy(&fetch.immediate,
                  static_cast<const char*>(constant) + view.byte_offset,
                  sdk::DTypeSize(view.dtype));
      return Append(loop, fetch);
    }
    View load = {view.root, view.dtype, view.byte_offset,
                 Refine(view.layout, group.cuts)};
    for (size_t i = 0; i < loop.code.size(); ++i) {
      const Instruction& earlier = loop.code[i];
      if (earlier.op == kLoad && earlier.per_row == per_row &&
          loop.loads[earlier.immediate] == load) {
        return static_cast<int32_t>(i);
      }
    }
    fetch.op = kLoad;
    fetch.immediate = std::ssize(loop.loads);
    loop.loads.push_back(std::move(load));
    return Append(loop, fetch);
  }

  FusedLoop BuildLoop(int g) {
    const Group& group = groups_[g];
    FusedLoop loop = {.row_wise = ShortRowLength(group.reduction) != 0};
    for (const Axis& axis : Refine(group.reduction, group.cuts)) {
      loop.dims.push_back(
          {axis.size, !group.reduction.empty() && axis.stride == 0});
    }
    for (const auto [operation, per_row] :
         group.members | std::views::reverse) {
      const bool reduces = operation->op == TFN_OP_REDUCE;
      Instruction instruction = {
          .op = operation->op,
          .dtype = program_.values[operation->result].dtype,
          .immediate = reduces ? operation->node->params[0] : 0,
          .per_row = per_row,
          .origin = operation->node->origin};
      for (size_t i = 0; i < operation->operands.size(); ++i) {
        instruction.operands[i] =
            Fetch(loop, group, *operation, operation->operands[i],
                  per_row && !reduces);
      }
      // A copy is its operand, unless it spreads a per-row value over the row.
      int32_t index = instruction.operands[0];
      if (instruction.op != TFN_OP_STRIDED ||
          loop.code[index].per_row != per_row) {
        if (instruction.op == TFN_OP_STRIDED) instruction.op = TFN_OP_RESHAPE;
        index = Append(loop, instruction);
      }
      instruction_of_[operation->result] = index;
      if (std::ranges::any_of(reads_[operation->result], [&](const Read& read) {
            return read.group != g;
          })) {
        loop.stores.push_back({index, operation->result});
      }
    }
    for (const Member& member : group.members) {
      instruction_of_[member.operation->result] = -1;
    }
    ReduceStrength(loop);
    return loop;
  }

  const sdk::Program& program_;
  const FusionLimits limits_;
  FoldedProgram folded_;
  std::vector<Group> groups_;  // Last first.
  // For each value:
  std::vector<std::vector<Read>> reads_;
  std::vector<int64_t> reduced_row_;     // See FindRowResults.
  std::vector<int32_t> instruction_of_;  // In the loop being built.
};

}  // namespace

std::vector<int32_t> Task::writes() const {
  if (!is_loop()) return node->outputs;
  std::vector<int32_t> values;
  values.reserve(loop.stores.size());
  for (const Store& store : loop.stores) values.push_back(store.value);
  return values;
}

std::string Summary(const sdk::Program& program, const Task& task) {
  if (task.is_loop()) return "fused " + Summary(task.loop);
  const sdk::Node& node = *task.node;
  const sdk::Value& result = program.output(node);
  const bool has_epilogue = node.op == TFN_OP_MATMUL || node.op == TFN_OP_CONV;
  return (node.name.empty() ? std::string(sdk::OpName(node.op)) : node.name) +
         " " + sdk::TypeName(result.dtype, result.dims) +
         (has_epilogue ? Summary(EpilogueOf(node)) : "");
}

FusedProgram PlanFusion(const sdk::Program& program,
                        const FusionLimits& limits) {
  return Planner(program, limits).Run();
}

}  // namespace tfn::fusion

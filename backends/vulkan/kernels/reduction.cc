// Fused loops with reductions. A team of threads walks each row, once for each
// level of reductions that depend on others, and combines its totals in shared
// memory. Few long rows are cut into parts, which a second kernel combines. The
// order of a sum depends only on the shapes.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>

#include "backends/vulkan/kernels/loop_code.h"
#include "core/plugin/sdk_program.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;
using fusion::FusedLoop;
using fusion::Instruction;

// Enough to keep a large GPU busy.
constexpr int64_t kManyThreads = 1 << 16;
constexpr int64_t kManyGroups = 512;
// The steps of one thread along a row that is cut into parts.
constexpr int64_t kFewestSteps = 16;
constexpr int64_t kMostSteps = 256;

// Of the axes that are reduced, or of the others.
Sizes Pick(const FusedLoop& loop, const Sizes& numbers, bool reduced) {
  Sizes picked;
  for (size_t axis = 0; axis < loop.dims.size(); ++axis) {
    if (loop.dims[axis].reduced == reduced) picked.push_back(numbers[axis]);
  }
  return picked;
}

Sizes SizesOf(const FusedLoop& loop, bool reduced) {
  Sizes sizes;
  for (const auto& dim : loop.dims) sizes.push_back(dim.size);
  return Pick(loop, sizes, reduced);
}

// For each instruction, the longest chain of reductions that leads to it.
std::vector<int> LevelsOf(const FusedLoop& loop) {
  std::vector<int> levels;
  for (const Instruction& instruction : loop.code) {
    int level = 0;
    for (const int32_t operand : instruction.operands) {
      if (operand >= 0) level = std::max(level, levels[operand]);
    }
    levels.push_back(level + (instruction.op == TFN_OP_REDUCE ? 1 : 0));
  }
  return levels;
}

// Whether the largest load has its neighbouring elements in one row.
bool RowsAreContiguous(const FusedLoop& loop) {
  bool contiguous = loop.dims.back().reduced;
  int64_t largest = 0;
  for (const fusion::View& load : loop.loads) {
    int64_t elements = 1;
    int64_t least = INT64_MAX;
    bool reduced = false;
    for (size_t axis = 0; axis < loop.dims.size(); ++axis) {
      const int64_t stride = std::abs(load.layout[axis].stride);
      if (stride == 0) continue;
      elements *= load.layout[axis].size;
      if (stride > least) continue;
      least = stride;
      reduced = loop.dims[axis].reduced;
    }
    if (elements > std::max<int64_t>(largest, 1)) contiguous = reduced;
    largest = std::max(largest, elements);
  }
  return contiguous;
}

// How threads share out the points.
struct Teams {
  explicit Teams(const FusedLoop& loop)
      : rows(loop.points() / loop.row_length()) {
    const std::vector<int> levels = LevelsOf(loop);
    bool revisits = false;
    for (size_t i = 0; i < levels.size(); ++i) {
      revisits |= levels[i] > 0 && !loop.code[i].per_row;
      revisits |= levels[i] > 1;
    }
    adjacent = revisits || RowsAreContiguous(loop);
    if (adjacent && loop.points() >= kEnoughForVectors &&
        loop.dims.back().reduced && loop.dims.back().size % 4 == 0) {
      width = 4;
    }
    steps = loop.row_length() / width;
    const auto is_short = [&] {
      const bool idle = rows * size < kManyThreads;
      if (adjacent) return size * (idle && size > 1 ? 2 : 8) < steps;
      // Sixteen neighbouring rows, if there are as many, make a full access.
      return size * 8 < steps && idle &&
             (size < 16 || rows * size * 4 <= kGroupSize);
    };
    while (size < kGroupSize && is_short()) size *= 4;
    groups = CeilDiv(rows, kGroupSize / size);
    if (revisits) return;
    const int64_t each = CeilDiv(steps, size);
    parts = std::max(CeilDiv(each, kMostSteps),
                     std::min(each / kFewestSteps, kManyGroups / groups));
  }

  int64_t rows;
  bool adjacent;  // A team's threads are neighbours; if not, the teams are.
  int width = 1;
  int64_t steps;  // In a row, of `width` points each.
  int size = 1;   // A power of four.
  int64_t groups;
  int64_t parts = 1;
};

class Reduction {
 public:
  // With several parts, the per-row results are stored for each, as [row,
  // part].
  Reduction(Target& target, const PlacedLoop& placed, const Teams& teams)
      : loop_(placed.loop),
        teams_(teams),
        levels_(LevelsOf(loop_)),
        k_(target, placed.name, kGroupSize, /*may_alias=*/true),
        code_(target, k_, placed, teams.width),
        rows_(k_, SizesOf(loop_, false)),
        columns_(k_, SizesOf(loop_, true)) {}

  void Emit() {
    k_.ForEachGroup(teams_.groups * teams_.parts,
                    [&](Val group) { EmitGroup(group); });
  }

 private:
  int teams_in_group() const { return kGroupSize / teams_.size; }
  Val Cell(Arg member) const {
    const Val number = Like(team_, member);
    return teams_.adjacent ? team_ * teams_.size + number
                           : number * teams_in_group() + team_;
  }

  void EmitGroup(Val group) {
    const Val thread = k_.local_index();
    team_ = teams_.adjacent ? thread / teams_.size : thread % teams_in_group();
    member_ =
        teams_.adjacent ? thread % teams_.size : thread / teams_in_group();
    const Divisor parts = k_.DivisorOf(teams_.parts);
    const auto [block, part] = parts.Split(group);
    const Val row = block * teams_in_group() + team_;
    const Val span = k_.Size(CeilDiv(teams_.steps, teams_.parts * teams_.size) *
                             teams_.size);

    // A team beyond the last row has no steps, but must reach the barriers.
    row_scope_.valid = row < k_.Size(teams_.rows);
    begin_ = part * span + member_;
    end_ = Select(row_scope_.valid,
                  Min((part + 1) * span, k_.Size(teams_.steps)), 0);
    Point point(rows_, Select(row_scope_.valid, row, 0));
    row_scope_.offset = [&](const Sizes& strides) {
      return point.Offset(Pick(loop_, strides, false));
    };
    // These are computed here, outside the loops that use them.
    row_scope_.offset(code_.dense());
    for (const fusion::View& load : loop_.loads) {
      row_scope_.offset(StridesOf(load.layout));
    }

    const int last =
        std::max(*std::ranges::max_element(levels_), StoringPass());
    for (int level = 0; level <= last; ++level) {
      if (level > 0) EmitPass(level);
      for (int32_t i = 0; i < std::ssize(levels_); ++i) {
        if (loop_.code[i].per_row && levels_[i] == level) {
          code_.Get(row_scope_, i);
        }
      }
    }
    k_.If(row_scope_.valid & Eq(member_, 0), [&] {
      code_.Store(row_scope_, /*per_row=*/true, row * parts.value() + part);
    });
  }

  // The last walk along the row, since a store may overwrite what is loaded.
  int StoringPass() const {
    int pass = 1;
    for (size_t i = 0; i < levels_.size(); ++i) {
      pass = std::max(pass, levels_[i] + (loop_.code[i].per_row ? 0 : 1));
    }
    return pass;
  }

  Val Combine(int32_t reduction, Val x, Val y) const {
    const Instruction& instruction = loop_.code[reduction];
    return Binary(static_cast<tfn_op>(instruction.immediate), instruction.dtype,
                  x, y);
  }

  void EmitPass(int level) {
    std::map<int32_t, Var> totals;
    for (int32_t i = 0; i < std::ssize(levels_); ++i) {
      const Instruction& each = loop_.code[i];
      if (each.op != TFN_OP_REDUCE || levels_[i] != level) continue;
      totals.emplace(
          i, k_.Identity(static_cast<tfn_op>(each.immediate), each.dtype));
    }
    k_.For(begin_, end_, k_.U32(teams_.size), [&](Val step) {
      Point column(columns_, step * teams_.width);
      LoopCode::Scope scope = {
          [&](const Sizes& strides) {
            return row_scope_.offset(strides) +
                   column.Offset(Pick(loop_, strides, true));
          },
          &row_scope_};
      for (const auto& [i, total] : totals) {
        const Vals& terms = code_.Get(scope, loop_.code[i].operands[0]);
        Val sum = terms[0];
        for (int lane = 1; lane < teams_.width; ++lane) {
          sum = Combine(i, sum, terms[lane % terms.size()]);
        }
        total.set(Combine(i, total.get(), sum));
      }
      if (level != StoringPass()) return;
      code_.Complete(scope, /*per_row=*/false);
      code_.Store(scope, /*per_row=*/false, scope.offset(code_.dense()));
    });
    for (const auto& [i, total] : totals) {
      row_scope_.results[i] = {CombineTeam(i, total.get())};
    }
  }

  // Gives each member the team's total, in two rounds of sqrt(size) reads.
  Val CombineTeam(int32_t reduction, Val own) {
    if (teams_.size == 1) return own;
    const tfn_dtype dtype = loop_.code[reduction].dtype;
    const Val bits = Encode(own, dtype);
    const auto [entry, is_new] = shared_.try_emplace(bits.type);
    if (is_new) entry->second = k_.Shared(bits.type, 2 * kGroupSize);
    const Array& cells = entry->second;
    const int side = 1 << std::countr_zero<unsigned>(teams_.size) / 2;
    const auto fold = [&](int half, Val first, int step) {
      const auto term = [&](int i) {
        return Decode(cells.LoadLane(Cell(first + i * step) + half), dtype);
      };
      Val total = term(0);
      for (int i = 1; i < side; ++i) total = Combine(reduction, total, term(i));
      return total;
    };
    // The rounds have a half each, so the next use needs no further barrier.
    cells.StoreLane(Cell(member_), bits);
    k_.Barrier();
    k_.If(member_ < side, [&] {
      cells.StoreLane(Cell(member_) + kGroupSize,
                      Encode(fold(0, member_, side), dtype));
    });
    k_.Barrier();
    return fold(kGroupSize, k_.U32(0), 1);
  }

  const FusedLoop& loop_;
  const Teams teams_;
  const std::vector<int> levels_;
  Kernel k_;
  LoopCode code_;
  IndexSpace rows_, columns_;
  LoopCode::Scope row_scope_;
  std::map<Type, Array> shared_;
  Val team_, member_, begin_, end_;
};

// The first loop keeps the per-point work, and stores what each part adds up
// to. The second combines those, and does the per-row work.
void EmitInParts(Target& target, const PlacedLoop& placed, const Teams& teams) {
  const FusedLoop& loop = placed.loop;
  PlacedLoop first = placed;
  first.stores.clear();
  first.loop.stores.clear();
  PlacedLoop second = {"totals of " + placed.name};
  Sizes sizes = SizesOf(loop, false);
  for (const int64_t size : sizes) second.loop.dims.push_back({size});
  second.loop.dims.push_back({teams.parts, true});
  sizes.push_back(teams.parts);

  const std::vector<int> levels = LevelsOf(loop);
  std::vector<int32_t> moved(loop.code.size(), -1);
  for (int32_t i = 0; i < std::ssize(loop.code); ++i) {
    Instruction each = loop.code[i];
    if (!each.per_row) continue;
    if (each.op == fusion::kLoad) {
      const Sizes strides =
          Pick(loop, StridesOf(loop.loads[each.immediate].layout), false);
      fusion::Layout layout;
      for (size_t axis = 0; axis < sizes.size(); ++axis) {
        layout.push_back(
            {sizes[axis], axis < strides.size() ? strides[axis] : 0});
      }
      moved[i] =
          second.AddLoad(placed.loads[each.immediate], each.dtype, layout,
                         /*per_row=*/true);
      continue;
    }
    if (each.op == TFN_OP_REDUCE) {
      const Place partial =
          target.Scratch(teams.rows * teams.parts * sdk::DTypeSize(each.dtype));
      first.AddStore(i, partial);
      each.operands[0] =
          second.AddLoad(partial, each.dtype, fusion::DenseLayout(sizes));
    } else {
      for (int32_t& operand : each.operands) {
        if (operand >= 0) operand = moved[operand];
      }
      if (levels[i] > 0) {
        first.loop.code[i] = {
            .op = fusion::kConstant, .dtype = each.dtype, .per_row = true};
      }
    }
    moved[i] = second.Add(each);
  }
  for (size_t s = 0; s < loop.stores.size(); ++s) {
    const int32_t i = loop.stores[s].instruction;
    if (loop.code[i].per_row) {
      second.AddStore(moved[i], placed.stores[s]);
    } else {
      first.AddStore(i, placed.stores[s]);
    }
  }
  Reduction(target, first, teams).Emit();
  EmitReduction(target, second);
}

}  // namespace

void EmitReduction(Target& target, const PlacedLoop& placed) {
  const Teams teams(placed.loop);
  if (teams.parts > 1) return EmitInParts(target, placed, teams);
  Reduction(target, placed, teams).Emit();
}

}  // namespace tfn::vulkan

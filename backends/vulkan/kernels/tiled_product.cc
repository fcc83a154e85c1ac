// The GEMM. A workgroup computes a tile of the result, and each thread a block
// of it in registers. Slabs of the factors pass through two alternating halves
// of shared memory, so a slab costs one barrier, and the next is on its way
// from global memory while this one is multiplied.

#include <algorithm>
#include <cmath>
#include <string>

#include "backends/vulkan/kernels/contraction.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

struct Tile {
  int threads() const { return rows / block_rows * (columns / block_columns); }
  // A slab's lines have four spare elements, against bank conflicts.
  int64_t SharedBytes(int64_t element) const {
    return 2 * element * depth * (rows + columns + 8);
  }

  int rows, columns, depth;
  int block_rows, block_columns;  // Multiples of four.
  double cost;                    // Of a product, as a guess.
};

// Larger blocks read less shared memory for each product, but leave more of a
// small result's edge unused, and more of the GPU idle.
constexpr Tile kTiles[] = {{128, 128, 8, 8, 8, 1.0}, {128, 64, 8, 8, 8, 1.1},
                           {64, 64, 16, 4, 4, 1.5},  {32, 32, 16, 4, 4, 1.9},
                           {64, 16, 16, 4, 4, 2.1},  {16, 64, 16, 4, 4, 2.1}};

// What it takes to keep a large GPU busy.
constexpr int64_t kManyThreads = 1 << 15;
constexpr int64_t kLanesOfCore = 128;
constexpr int64_t kShortestPart = 128;
constexpr int64_t kMostParts = 128;
// Workgroups that run together cover this many rows of tiles, and so find more
// of their factors in the cache.
constexpr int kBandRows = 8;

int64_t GroupsFor(const Contraction& c, const Tile& tile) {
  return c.groups * CeilDiv(c.rows, tile.rows) *
         CeilDiv(c.columns, tile.columns);
}

int64_t PartsFor(const Contraction& c, const Tile& tile) {
  return std::max<int64_t>(
      1, std::min({kManyThreads / (GroupsFor(c, tile) * tile.threads()),
                   c.depth / kShortestPart, kMostParts}));
}

Tile ChooseTile(const Contraction& c, const Capabilities& can) {
  const auto time = [&](const Tile& tile) {
    // Only float32 has the registers for large blocks, and needs the variety.
    if (c.dtype != TFN_FLOAT32 && tile.rows * tile.columns != 32 * 32) {
      return HUGE_VAL;
    }
    const int64_t parts = PartsFor(c, tile);
    const int64_t threads = GroupsFor(c, tile) * tile.threads() * parts;
    // A part pays for writing its sums, and for their being read again.
    const int64_t steps = CeilDiv(c.depth, parts) + (parts > 1 ? 64 : 8);
    // However idle the GPU is, one workgroup has only the lanes of one core.
    const int64_t least =
        kManyThreads / 2 * CeilDiv(tile.threads(), kLanesOfCore);
    return tile.cost * tile.block_rows * tile.block_columns *
           static_cast<double>(steps) *
           static_cast<double>(std::max(threads, least));
  };
  Tile tile = *std::ranges::min_element(kTiles, {}, time);
  const int64_t element = std::max<int64_t>(sdk::DTypeSize(c.dtype), 4);
  while (tile.SharedBytes(element) > can.shared_bytes) tile.depth /= 2;
  return tile;
}

// One factor's way from global memory to each thread's registers. In shared
// memory a slab is [depth, outer], whichever way it lay.
class Stage {
 public:
  // The tile has `width` of the `size` rows or columns, from `first` on.
  Stage(Kernel& k, const Contraction& c, const Factor& factor, int depth,
        int width, Val g, Val first, Val size)
      : k_(k),
        along_depth_(factor.contiguous == Factor::Axis::kInner),
        lanes_(factor.in_fours && factor.contiguous != Factor::Axis::kGroup
                   ? 4
                   : 1),
        depth_(depth),
        pitch_(width + 4),
        elements_(k.Read(factor.place, c.dtype, lanes_ == 4)),
        slabs_(k.Shared(RegisterType(c.dtype), 2 * depth * pitch_ / 4, 4)) {
    const Factor::Lines lines = factor.lines(k);
    const int in_line = (along_depth_ ? depth : width) / lanes_;
    const int count = depth * width / lanes_;
    for (int start = 0; start < count; start += k.threads()) {
      const Val number = (k.local_index() + start) % count;
      const Val fast = number % in_line * lanes_;
      const Val slow = number / in_line;
      const Val outer = along_depth_ ? slow : fast;
      const Val inner = along_depth_ ? fast : slow;
      // Rows beyond the edge repeat the first, and their sums are dropped.
      moves_.push_back(
          {lines(g, Select(first + outer < size, first + outer, 0)), inner,
           inner * pitch_ + outer,
           count < k.threads() ? std::optional(k.local_index() < count)
                               : std::nullopt});
    }
  }

  // Starts to read the slab at `start`. It has zeros from `end` on.
  void Fetch(Val start, Val end) {
    for (Move& move : moves_) {
      const Val inner = start + move.inner;
      Address address = move.line(inner);
      address.inside =
          address.inside ? *address.inside & (inner < end) : inner < end;
      move.values = Factor::Fetch(elements_, address, lanes_);
    }
  }

  // Puts what was fetched in half 0 or 1.
  void Put(Val half) const {
    for (const Move& move : moves_) {
      const auto store = [&] {
        const Val cell = half * (depth_ * pitch_) + move.cell;
        if (lanes_ == 4 && !along_depth_) {
          return slabs_.Store(cell >> 2, move.values);
        }
        for (int i = 0; i < lanes_; ++i) {
          slabs_.StoreLane(cell + i * pitch_, move.values[i]);
        }
      };
      move.active ? k_.If(*move.active, store) : store();
    }
  }

  // A thread's `count` elements at one depth: fours that lie `spread` fours
  // apart, so that neighbouring threads read neighbouring fours.
  Vals Read(Val half, Val inner, Val thread, int count, int spread) const {
    const Val first = (half * depth_ + inner) * (pitch_ / 4) + thread;
    Vals values;
    for (int i = 0; i < count / 4; ++i) {
      for (const Val value : slabs_.Load(first + i * spread)) {
        values.push_back(value);
      }
    }
    return values;
  }

 private:
  // What one thread moves of each slab.
  struct Move {
    Factor::Line line;
    Val inner, cell;
    std::optional<Val> active;
    Vals values;
  };

  Kernel& k_;
  const bool along_depth_;
  const int lanes_, depth_, pitch_;
  const Elements elements_;
  const Array slabs_;
  std::vector<Move> moves_;
};

struct Corner {
  Val part, g, row, column;
};

Corner CornerOf(Kernel& k, const Contraction& c, const Tile& tile, Val group) {
  const int64_t down = CeilDiv(c.rows, tile.rows);
  const int64_t across = CeilDiv(c.columns, tile.columns);
  const auto [layer, number] = k.DivisorOf(down * across).Split(group);
  const auto [part, g] = k.DivisorOf(c.groups).Split(layer);
  const auto [band, in_band] = k.DivisorOf(kBandRows * across).Split(number);
  const Val height = Min(k.Size(down) - band * kBandRows, kBandRows);
  return {part, g, (band * kBandRows + in_band % height) * tile.rows,
          in_band / height * tile.columns};
}

}  // namespace

void EmitTiled(Target& target, const Contraction& c) {
  const Tile tile = ChooseTile(c, target.capabilities());
  const Parts parts(target, c, PartsFor(c, tile), tile.depth);
  const bool in_fours = c.columns % 4 == 0;
  const int down = tile.rows / tile.block_rows;
  const int across = tile.columns / tile.block_columns;

  std::string name = c.name + " in tiles of " + std::to_string(tile.rows) +
                     "x" + std::to_string(tile.columns);
  if (parts.count() > 1)
    name += ", " + std::to_string(parts.count()) + " parts";
  Kernel k(target, name, tile.threads());
  const Parts::Writer write = parts.WriterIn(k, in_fours);
  k.ForEachGroup(GroupsFor(c, tile) * parts.count(), [&](Val group) {
    const Corner corner = CornerOf(k, c, tile, group);
    const Val rows = k.Size(c.rows);
    const Val columns = k.Size(c.columns);
    Stage a(k, c, c.a, tile.depth, tile.rows, corner.g, corner.row, rows);
    Stage b(k, c, c.b, tile.depth, tile.columns, corner.g, corner.column,
            columns);
    const Val y = k.local_index() / across;
    const Val x = k.local_index() % across;
    std::vector<Var> sums;
    for (int i = 0; i < tile.block_rows * tile.block_columns; ++i) {
      sums.emplace_back(k.Literal(c.dtype, 0));
    }
    const auto multiply = [&](Val half, Val inner) {
      const Vals left = a.Read(half, inner, y, tile.block_rows, down);
      const Vals right = b.Read(half, inner, x, tile.block_columns, across);
      auto sum = sums.begin();
      for (const Val u : left) {
        for (const Val v : right) {
          sum->set(MulAdd(u, v, sum->get()));
          ++sum;
        }
      }
    };

    // Each round fetches one slab and multiplies the one before.
    const Val length = k.Size(parts.length());
    const Val begin = corner.part * length;
    const Val end = Min(begin + length, k.Size(c.depth));
    k.For(begin, end + tile.depth, k.U32(tile.depth), [&](Val start) {
      const Val half = start / tile.depth & 1;
      a.Fetch(start, end);
      b.Fetch(start, end);
      k.If(start > begin, [&] {
        k.For(
            k.U32(0), k.unrolls() ? k.U32(tile.depth) : k.Size(tile.depth),
            k.U32(1), [&](Val inner) { multiply(half ^ 1, inner); },
            k.unrolls());
      });
      a.Put(half);
      b.Put(half);
      k.Barrier();
    });

    const Val first =
        corner.g * k.Size(c.groups_inside ? c.columns : c.rows * c.columns);
    const Val stride = k.Size(c.columns * (c.groups_inside ? c.groups : 1));
    const int width = in_fours ? 4 : 1;
    for (int i = 0; i < tile.block_rows; ++i) {
      const Val m = corner.row + (y + i / 4 * down) * 4 + i % 4;
      for (int j = 0; j < tile.block_columns; j += width) {
        const Val n = corner.column + (x + j / 4 * across) * 4 + j % 4;
        k.If((m < rows) & (n < columns), [&] {
          Vals values;
          for (int lane = 0; lane < width; ++lane) {
            values.push_back(sums[i * tile.block_columns + j + lane].get());
          }
          write(corner.part, first + m * stride + n, values);
        });
      }
    }
  });
  parts.Finish();
}

}  // namespace tfn::vulkan

#include "backends/xnnpack/native/chain.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "backends/xnnpack/native/chain_code.h"
#include "backends/xnnpack/runtime/step.h"
#include "backends/xnnpack/simd/isa.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {
namespace {

// Rows that leave most of a vector empty get only this far; a chain over all
// the points takes over from there.
constexpr int64_t kMostLinksOverShortRows = 8;
// One step alone gains only the time of its call.
constexpr int64_t kMostPointsOfOneLink = 64;

bool IsStrided(const Link& link) { return link.op.op == TFN_OP_STRIDED; }

// 0 for work on bools alone.
int64_t WidthOf(const Link& link) {
  for (const tfn_dtype dtype : {link.op.operand, link.op.result}) {
    if (dtype != TFN_BOOL) return tracefn::sdk::DTypeSize(dtype);
  }
  return 0;
}

bool Extend(Chain& chain, const Link& link) {
  if (link.points < 2 || !HasInstructions(link.op)) return false;
  const int64_t width = WidthOf(link);
  const int64_t strided = std::ranges::count_if(chain.links, IsStrided);
  const int64_t length = IsStrided(link)       ? link.length
                         : chain.links.empty() ? link.points
                                               : chain.length;
  if (!chain.links.empty() && link.points != chain.points) return false;
  if (width != 0 && chain.width != 0 && width != chain.width) return false;
  if (IsStrided(link) && strided > 0 &&
      (length != chain.length || strided == kMostStridedLinks)) {
    return false;
  }
  if (length < link.points &&
      length * std::max(width, chain.width) <= kVectorBytes / 2 &&
      std::ssize(chain.links) >= kMostLinksOverShortRows) {
    return false;
  }
  chain.points = link.points;
  chain.length = length;
  chain.width = std::max(width, chain.width);
  chain.links.push_back(link);
  return true;
}

bool IsReadFrom(std::span<const Step> steps, size_t writer, size_t first) {
  const Address result = steps[writer].operand(0);
  for (size_t s = writer + 1; s < steps.size(); ++s) {
    for (int i = 1; i < 4 && s >= first; ++i) {
      if (steps[s].operand(i) == result) return true;
    }
    if (steps[s].operand(0) == result) break;
  }
  return false;
}

}  // namespace

bool HasChains() { return CurrentIsa() != Isa::kPortable; }

std::vector<Chain> FindChains(std::span<const Step> steps,
                              std::span<const Link> links,
                              int32_t scratch_slot) {
  std::vector<Chain> chains;
  if (!HasChains()) return chains;
  for (size_t first = 0, end = 0; first < steps.size();
       first = end = std::max(end, first + 1)) {
    Chain chain = {.first_step = static_cast<int32_t>(first)};
    while (end < steps.size() && Extend(chain, links[end])) ++end;
    if (chain.width == 0 || (end == first + 1 && !IsStrided(links[first]) &&
                             chain.points > kMostPointsOfOneLink)) {
      continue;
    }
    for (size_t s = first; s < end; ++s) {
      chain.links[s - first].kept =
          steps[s].slots[0] != scratch_slot || IsReadFrom(steps, s, end);
    }
    chains.push_back(std::move(chain));
  }
  return chains;
}

}  // namespace tfn::cpu

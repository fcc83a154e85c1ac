// The steps of a plan, arranged as nested branches and loops.

#ifndef CORE_SERIALIZE_IMPORT_BLOCK_H_
#define CORE_SERIALIZE_IMPORT_BLOCK_H_

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

namespace tfn {

// A tensor of a plan: an output of a step, or else argument `index`.
struct Source {
  static constexpr int32_t kArgument = -1;

  int32_t step = kArgument;
  std::string_view port;  // If it is empty, `index` counts all the outputs.
  int32_t index = 0;
};

// The event that a Switch with `count` outputs takes output `taken`.
struct Outcome {
  Source predicate;
  int32_t taken = 0;
  int32_t count = 2;
  int32_t step = 0;  // One such Switch.
};

// Items run in order, and see the results of earlier ones, in their own block
// and in those around it.
struct Block {
  // A Merge whose input is known to be this one.
  struct Choice {
    int32_t merge;
    int32_t input;
  };
  // An assertion: the items after it have values only on this outcome.
  struct Requirement {
    Outcome outcome;
  };
  // Each arm gives all of `merges` a value.
  struct Branch {
    Source predicate;
    std::vector<int32_t> merges;
    std::vector<Block> arms;  // By the output that a Switch takes.
  };
  struct Loop {
    struct Variable {
      int32_t merge;
      Source initial;
      Source next;
      bool changes;
    };
    enum Part : uint8_t { kTest, kBody, kExit };

    int32_t condition;  // The LoopCond.
    std::vector<Variable> variables;
    std::vector<Block> parts;  // By Part.
  };
  using Item =
      std::variant<int32_t /* a step */, Choice, Requirement, Branch, Loop>;

  std::vector<Item> items;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_BLOCK_H_

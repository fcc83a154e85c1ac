// Writes Graphviz's DOT language, in the look that all drawings share.

#ifndef CORE_RUNTIME_INSPECT_DOT_H_
#define CORE_RUNTIME_INSPECT_DOT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tfn::dot {

// Lines of text. Each takes any bytes, and shows them as text. An empty line is
// left out, and so is the middle of a very long one.
class Label {
 public:
  Label& Title(std::string_view text);
  Label& Text(std::string_view text);
  Label& Remark(std::string_view text);
  Label& Tag(std::string_view text);  // Catches the eye.

  std::string InColumn() const;
  std::string InRow() const;

 private:
  Label& Add(std::string_view before, std::string_view text,
             std::string_view after);

  std::vector<std::string> lines_;
};

enum class Box : uint8_t {
  kOp,
  kOpOnHost,
  kOpOnOwnDevice,
  kUnusedOp,
  kCallback,
  kInputOrOutput,
  kVariable,
  kConstant,
  kControl,  // Where control flow decides or joins.
};
enum class Frame : uint8_t { kLoop, kChoice, kCall, kPart };
enum class Arrow : uint8_t { kData, kControl, kBackwards, kHidden };

class Writer {
 public:
  using Id = int64_t;

  Id Add(Box box, const Label& label);
  // A kBackwards arrow points at `from`, which is still drawn above `to`.
  void Connect(Id from, Id to, std::string_view text = {},
               Arrow arrow = Arrow::kData);
  // Puts side by side the boxes from `first` on.
  void Align(Id first);

  // What is added between these lies in a frame. Frames nest.
  void Open(Frame frame, const Label& label);
  void Close();

  int64_t box_count() const { return boxes_; }
  std::string Finish(const Label& caption) const;

 private:
  struct Edge {
    Id from;
    Id to;
    std::string text;
    Arrow arrow;
  };

  Id boxes_ = 0;
  int64_t frames_ = 0;
  std::string indent_ = "  ";
  std::string nodes_;
  // These come last, as an edge inside a frame would draw its ends into it.
  std::vector<Edge> edges_;
};

}  // namespace tfn::dot

#endif  // CORE_RUNTIME_INSPECT_DOT_H_

#include "frontends/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"

namespace tfn::cli {
namespace {

constexpr int kBarWidth = 20;
constexpr std::chrono::milliseconds kPause(100);

size_t TerminalColumns() {
  winsize size = {};
  const bool is_known =
      ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return is_known ? size.ws_col : 80;
}

}  // namespace

ProgressLine::ProgressLine() : is_visible_(isatty(STDERR_FILENO) == 1) {}

void ProgressLine::Begin(std::string_view stage) {
  if (!is_visible_) return;
  stage_ = stage;
  next_update_ = {};
  Show(stage_ + "...");
}

void ProgressLine::Update(double share_done,
                          absl::FunctionRef<std::string()> detail) {
  if (!is_visible_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_update_) return;
  next_update_ = now + kPause;
  const std::string bar(static_cast<size_t>(share_done * kBarWidth), '#');
  Show(absl::StrFormat("%s [%-*s] %2d%%  %s", stage_, kBarWidth, bar,
                       static_cast<int>(100 * share_done), detail()));
}

void ProgressLine::Clear() {
  if (width_ > 0) Show("");
}

// Spaces erase it, as not every terminal knows escape codes.
void ProgressLine::Show(std::string text) {
  // A line that wraps could not be written over. No character is cut in two.
  size_t size = std::min(text.size(), TerminalColumns() - 1);
  while (size > 0 && (text[size] & 0xc0) == 0x80) --size;
  text.resize(size);
  const std::string blank(std::exchange(width_, size), ' ');
  // A last word from elsewhere, such as the timeout's, then covers the line.
  std::cerr << blank + "\r" + text + "\r" << std::flush;
}

}  // namespace tfn::cli

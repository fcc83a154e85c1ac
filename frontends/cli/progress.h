// Tells a person who waits how far the work is.

#ifndef FRONTENDS_CLI_PROGRESS_H_
#define FRONTENDS_CLI_PROGRESS_H_

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace tfn::cli {

// One line of standard error, if that is a terminal. It leaves nothing behind.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Clear(); }

  void Begin(std::string_view stage);
  // Shows a bar for the stage, but only ten times in a second.
  void Update(double share_done, absl::FunctionRef<std::string()> detail);
  void Clear();

 private:
  void Show(std::string text);

  const bool is_visible_;
  std::string stage_;
  std::chrono::steady_clock::time_point next_update_;
  size_t width_ = 0;  // Of what is shown, or more.
};

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_PROGRESS_H_

// Stopping calls that take too long.

#ifndef TRACEFN_CANCEL_H_
#define TRACEFN_CANCEL_H_

#include <chrono>
#include <memory>
#include <stop_token>

namespace tracefn {

// While one lives and a stop is requested of `token`, this thread's calls and
// ops throw an Error with the code kCancelled. A running loop stops within an
// iteration. Scopes of both kinds nest, and each of them can stop a call.
class CancelScope {
 public:
  explicit CancelScope(std::stop_token token);
  ~CancelScope();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The same from a point in time on, with the code kDeadlineExceeded.
class DeadlineScope {
 public:
  explicit DeadlineScope(std::chrono::steady_clock::time_point deadline);
  explicit DeadlineScope(std::chrono::duration<double> time);  // From now.
  ~DeadlineScope();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tracefn

#endif  // TRACEFN_CANCEL_H_

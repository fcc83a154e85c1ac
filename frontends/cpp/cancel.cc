#include "tracefn/cancel.h"

#include <memory>
#include <utility>

#include "core/threads/cancel.h"
#include "core/threads/deadline.h"

namespace tracefn {

struct CancelScope::State {
  struct Cancel {
    void operator()() const { scope->Cancel(); }
    tfn::CancelScope* scope;
  };

  explicit State(std::stop_token token)
      : callback(std::move(token), Cancel{&scope}) {}

  tfn::CancelScope scope;
  std::stop_callback<Cancel> callback;
};

CancelScope::CancelScope(std::stop_token token)
    : state_(std::make_unique<State>(std::move(token))) {}
CancelScope::~CancelScope() = default;

struct DeadlineScope::State : tfn::DeadlineScope {
  using tfn::DeadlineScope::DeadlineScope;
};

DeadlineScope::DeadlineScope(std::chrono::steady_clock::time_point deadline)
    : state_(std::make_unique<State>(deadline)) {}
DeadlineScope::DeadlineScope(std::chrono::duration<double> time)
    : DeadlineScope(tfn::DeadlineScope::After(time)) {}
DeadlineScope::~DeadlineScope() = default;

}  // namespace tracefn

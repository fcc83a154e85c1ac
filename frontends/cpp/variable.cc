#include "tracefn/variable.h"

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/ops/state/effects.h"
#include "core/tensor/variable.h"
#include "core/threads/mutex.h"
#include "core/trace/function.h"
#include "frontends/cpp/bridge.h"

namespace tracefn {

using internal::Bridge;
using internal::Call;
using internal::ToCore;

// What the user's copies share. A trace holds only the handle, so this is gone
// once the user can no longer pass the variable to a function.
class Variable::State {
 public:
  explicit State(tfn::Tensor handle)
      : handle_(Bridge::Wrap(std::move(handle))) {}
  ~State() {
    for (const auto& [weak, key] : traces_) {
      if (const auto function = weak.lock()) function->Forget(key);
    }
  }

  const Tensor& handle() const { return handle_; }
  const tfn::Variable& core() const {
    return Bridge::ValueOf(handle_).tensor().object<tfn::Variable>();
  }

  void ForgetWith(std::weak_ptr<tfn::Function> function, std::string_view key) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(traces_, [&](const auto& trace) {
      const bool is_same = !trace.first.owner_before(function) &&
                           !function.owner_before(trace.first);
      return trace.first.expired() || (is_same && trace.second == key);
    });
    traces_.emplace_back(std::move(function), key);
  }

 private:
  const Tensor handle_;
  tfn::Mutex mutex_;
  std::vector<std::pair<std::weak_ptr<tfn::Function>, std::string>> traces_;
};

Variable::Variable(const Operand& initial_value, VariableOptions options) {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(initial_value)));
  const tfn::PartialShape shape = ToCore(options.shape.value_or(Shape()));
  state_ = std::make_shared<State>(internal::Take(
      tfn::NewVariable(Bridge::ToValue(initial_value), std::move(options.name),
                       options.trainable, options.shape ? &shape : nullptr)));
}

uint64_t Variable::id() const { return state_->core().id(); }
const std::string& Variable::name() const { return state_->core().name(); }
bool Variable::trainable() const { return state_->core().trainable(); }
DType Variable::dtype() const {
  return internal::FromCore(state_->core().dtype());
}
Shape Variable::shape() const {
  return internal::FromCore(state_->core().shape());
}

Tensor Variable::read(Here here) const {
  return Call("read_variable", {Operand(state_->handle(), here)});
}

Tensor Variable::sparse_read(const Operand& indices) const {
  return Call("gather", {Operand(state_->handle(), Bridge::HereOf(indices)),
                         indices, Operand(0), int64_t{0}});
}
Tensor Variable::gather_nd(const Operand& indices) const {
  return Call("gather_nd", {Operand(state_->handle(), Bridge::HereOf(indices)),
                            indices, int64_t{0}});
}

void Variable::assign(const Operand& value) const {
  Update("assign_variable", value);
}
void Variable::assign(std::initializer_list<Index> indices,
                      const Operand& value) const {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(value)));
  const tfn::Tensor& handle = Bridge::HandleOf(*this);
  internal::Check(
      tfn::AssignItem(handle, Bridge::ToSubscripts(indices),
                      Bridge::ToValue(value, state_->core().dtype()))
          .status());
}
void Variable::assign_add(const Operand& delta) const {
  Update("assign_add_variable", delta);
}
void Variable::assign_sub(const Operand& delta) const {
  Update("assign_sub_variable", delta);
}

void Variable::scatter_update(const IndexedSlices& slices, Here here) const {
  Scatter("scatter_variable", "Update", {slices.indices, here},
          {slices.values, here});
}
void Variable::scatter_add(const IndexedSlices& slices, Here here) const {
  Scatter("scatter_variable", "Add", {slices.indices, here},
          {slices.values, here});
}
void Variable::scatter_sub(const IndexedSlices& slices, Here here) const {
  Scatter("scatter_variable", "Sub", {slices.indices, here},
          {slices.values, here});
}
void Variable::scatter_mul(const IndexedSlices& slices, Here here) const {
  Scatter("scatter_variable", "Mul", {slices.indices, here},
          {slices.values, here});
}
void Variable::scatter_div(const IndexedSlices& slices, Here here) const {
  Scatter("scatter_variable", "Div", {slices.indices, here},
          {slices.values, here});
}
void Variable::scatter_max(const IndexedSlices& slices, Here here) const {
  Scatter("scatter_variable", "Max", {slices.indices, here},
          {slices.values, here});
}
void Variable::scatter_min(const IndexedSlices& slices, Here here) const {
  Scatter("scatter_variable", "Min", {slices.indices, here},
          {slices.values, here});
}

void Variable::scatter_nd_update(const Operand& indices,
                                 const Operand& updates) const {
  Scatter("scatter_nd_variable", "Update", indices, updates);
}
void Variable::scatter_nd_add(const Operand& indices,
                              const Operand& updates) const {
  Scatter("scatter_nd_variable", "Add", indices, updates);
}
void Variable::scatter_nd_sub(const Operand& indices,
                              const Operand& updates) const {
  Scatter("scatter_nd_variable", "Sub", indices, updates);
}
void Variable::scatter_nd_max(const Operand& indices,
                              const Operand& updates) const {
  Scatter("scatter_nd_variable", "Max", indices, updates);
}
void Variable::scatter_nd_min(const Operand& indices,
                              const Operand& updates) const {
  Scatter("scatter_nd_variable", "Min", indices, updates);
}

void Variable::Update(std::string_view builder, const Operand& value) const {
  Call(builder,
       {Operand(state_->handle(), Bridge::HereOf(value)),
        Operand(Bridge::Wrap(Bridge::ToValue(value, state_->core().dtype())))});
}

void Variable::Scatter(std::string_view builder, std::string_view how,
                       const Operand& indices, const Operand& updates) const {
  Call(builder,
       {Operand(state_->handle(), Bridge::HereOf(updates)), how, indices,
        Operand(
            Bridge::Wrap(Bridge::ToValue(updates, state_->core().dtype())))});
}

const tfn::Tensor& Bridge::HandleOf(const Variable& variable) {
  return ValueOf(variable.state_->handle()).tensor();
}

Variable Bridge::VariableOf(tfn::Tensor handle) {
  return Variable(std::make_shared<Variable::State>(std::move(handle)));
}

void Bridge::ForgetWith(const Variable& variable,
                        std::weak_ptr<tfn::Function> function,
                        std::string_view key) {
  variable.state_->ForgetWith(std::move(function), key);
}

}  // namespace tracefn

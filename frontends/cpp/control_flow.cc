#include "tracefn/control_flow.h"

#include "core/batching/vectorized_map.h"
#include "core/ops/list/tensor_array.h"
#include "core/ops/math/math.h"
#include "core/trace/control_flow.h"
#include "frontends/cpp/bridge.h"
#include "tracefn/host_function.h"

namespace tracefn::internal {
namespace {

using Results = absl::StatusOr<tfn::Values>;

// `f`, from and to the core's values. It must outlive the result.
template <typename F>
auto ForCore(const F& f) {
  return [&f](auto... values) {
    return Guarded<Results>([&] { return ToCore(f(FromCore(values)...)); });
  };
}

void CheckCount(std::string_view what, int count, size_t specs) {
  if (count < 0 || static_cast<size_t>(count) == specs) return;
  Throw(tfn::TypeError(what, " returns ", count,
                       " tensors, so `results` needs ", count,
                       " dtypes or specs, not ", specs));
}

Tensors FoldFrom(const FoldStep& body, Tensors elements,
                 const std::optional<tfn::Values>& initial, FoldKind kind,
                 Here here) {
  const tfn::OriginScope origin(ToCore(here));
  const bool is_fold = kind == FoldKind::kLeft || kind == FoldKind::kRight;
  const bool reverse =
      kind == FoldKind::kRight || kind == FoldKind::kReverseScan;
  return FromCore(Take((is_fold ? tfn::Fold : tfn::Scan)(
      ForCore(body), ToCore(std::move(elements)), initial, reverse)));
}

}  // namespace

Tensors Cond(const Operand& condition, const Branch& yes, const Branch& no) {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(condition)));
  return FromCore(
      Take(tfn::Cond(Bridge::ToValue(condition), ForCore(yes), ForCore(no))));
}

Tensors Case(const Operand& index, const std::vector<Branch>& branches) {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(index)));
  std::vector<tfn::Branch> all;
  all.reserve(branches.size());
  for (const Branch& branch : branches) all.emplace_back(ForCore(branch));
  return FromCore(Take(tfn::Case(Bridge::ToValue(index), all)));
}

Tensor FirstThatHolds(const Operands& conditions, size_t branch_count) {
  const tfn::OriginScope origin(ToCore(Bridge::HereOf(conditions)));
  const std::vector<Operand>& list = Bridge::ListOf(conditions);
  if (branch_count != list.size() + 1) {
    Throw(tfn::ValueError("case_of has ", list.size(),
                          " conditions, so it needs ", list.size() + 1,
                          " branches, not ", branch_count));
  }
  tfn::Value index = tfn::IntConstant(std::ssize(list));
  for (int64_t i = std::ssize(list) - 1; i >= 0; --i) {
    index = tfn::Select(Bridge::ToValue(list[i]), tfn::IntConstant(i), index);
  }
  return Bridge::Wrap(std::move(index));
}

Tensors While(const std::function<Operand(Tensors)>& condition,
              const Step& body, Tensors initial, const LoopOptions& options,
              Here here) {
  const tfn::OriginScope origin(ToCore(here));
  tfn::Values state = ToCore(std::move(initial));
  const size_t size = state.size();
  std::vector<std::optional<tfn::PartialShape>> invariants;
  for (const Shape& shape : options.shape_invariants) {
    invariants.emplace_back(ToCore(shape));
  }
  // A bounded loop has one more piece of state: the iterations that are left.
  const bool is_bounded = !Bridge::IsNone(options.maximum_iterations);
  if (is_bounded) {
    state.push_back(Bridge::ToValue(options.maximum_iterations));
    if (!invariants.empty()) invariants.emplace_back();
  }
  const auto test = [&](tfn::ValueSpan now) {
    return Guarded<tfn::Value>([&] {
      tfn::Value holds = Bridge::ToValue(condition(FromCore(now.first(size))));
      if (!is_bounded) return holds;
      const tfn::Value& left = now.back();
      return tfn::Apply("LogicalAnd",
                        {tfn::Cast(holds, tfn::DType::kBool),
                         tfn::Apply("Greater", {left, tfn::Like(left, 0)})});
    });
  };
  const auto step = [&](tfn::ValueSpan now) -> Results {
    TFN_ASSIGN_OR_RETURN(tfn::Values next, ForCore(body)(now.first(size)));
    if (is_bounded) next.push_back(now.back() - 1);
    return next;
  };
  state = Take(tfn::While(test, step, state, invariants));
  return FromCore(tfn::ValueSpan(state).first(size));
}

Tensors Map(const Step& body, Tensors elements, std::vector<TensorSpec> results,
            int expected_count, Here here) {
  const tfn::OriginScope origin(ToCore(here));
  if (results.empty()) {
    for (const Tensor& tensor : elements) results.emplace_back(tensor.dtype());
  }
  CheckCount("the function of map_fn", expected_count, results.size());
  return FromCore(Take(
      tfn::MapFn(ForCore(body), ToCore(std::move(elements)), ToCore(results))));
}

Tensors VectorizedMap(const Step& body, Tensors elements, bool may_loop,
                      Here here) {
  const tfn::OriginScope origin(ToCore(here));
  return FromCore(Take(tfn::VectorizedMap(
      ForCore(body), ToCore(std::move(elements)), {may_loop})));
}

Tensors Fold(const FoldStep& body, Tensors elements, Tensors initial,
             FoldKind kind, Here here) {
  return FoldFrom(body, std::move(elements), ToCore(std::move(initial)), kind,
                  here);
}

Tensors Fold(const FoldStep& body, Tensors elements, FoldKind kind, Here here) {
  return FoldFrom(body, std::move(elements), std::nullopt, kind, here);
}

void CheckSameLayout(std::string_view first_key, std::string_view key) {
  if (key == first_key) return;
  Throw(tfn::TypeError(
      "only tensors may differ between branches or iterations, but so does a "
      "plain value, a variable, the length of a vector or the size of a "
      "TensorArray. Use a tensor or a TensorArray for what changes."));
}

Tensors CallHost(const HostSignature& signature, int expected_count,
                 std::function<Tensors(Tensors)> call, Tensors inputs) {
  const tfn::OriginScope origin(ToCore(signature.here));
  CheckCount(absl::StrCat("the host function `", signature.name, "`"),
             expected_count, signature.results.size());
  auto run = [call = std::move(call)](absl::Span<const tfn::Tensor> given) {
    return Guarded<absl::StatusOr<std::vector<tfn::Tensor>>>([&] {
      std::vector<tfn::Tensor> results;
      const tfn::Values arguments(given.begin(), given.end());
      for (const tfn::Value& result : ToCore(call(FromCore(arguments)))) {
        if (!result.is_eager()) Throw(result.ToHost().status());
        results.push_back(result.tensor());
      }
      return results;
    });
  };
  return FromCore(Take(
      tfn::CallHost(std::make_shared<const tfn::HostFunction>(tfn::HostFunction{
                        signature.name, ToCore(signature.here),
                        ToCore(signature.results), std::move(run)}),
                    ToCore(std::move(inputs)))));
}

}  // namespace tracefn::internal

#include "frontends/cpp/check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "core/ops/state/effects.h"
#include "core/tensor/elements.h"
#include "core/tensor/tensor_list.h"
#include "core/tensor/variable.h"
#include "core/trace/concrete_function.h"
#include "frontends/cpp/bridge.h"

namespace tracefn::internal {
namespace {

struct Watched {
  tfn::Tensor handle;
  tfn::Tensor before;
  tfn::Tensor after;  // The eager run.

  tfn::Variable& variable() const { return handle.object<tfn::Variable>(); }
};
using Journal = std::map<uint64_t, Watched>;  // By the variable's id.

constinit thread_local Journal* journal = nullptr;

bool Draws(const tfn::Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const tfn::Node& node) {
    return node.op->FindAttr("seed") >= 0 ||
           std::ranges::any_of(node.graphs(), [](const tfn::GraphPtr& nested) {
             return Draws(*nested);
           });
  });
}

// The first element that differs, or -1. Floats may differ by a share of their
// own size plus the root mean square of their tensor.
int64_t FirstDifference(const tfn::Tensor& want, const tfn::Tensor& got) {
  const int64_t count = want.num_elements();
  const bool is_float = tfn::IsFloat(want.dtype());
  const size_t size = tfn::SizeOf(want.dtype());
  const double tolerance = size == 2 ? 1e-2 : size == 4 ? 1e-3 : 1e-9;
  double scale = 0;
  for (int64_t i = 0; is_float && i < count; ++i) {
    const double x = tfn::DoubleAt(want, i);
    if (std::isfinite(x)) scale = std::hypot(scale, x / std::sqrt(count));
  }
  const auto agree = [&](int64_t i) {
    if (want.dtype() == tfn::DType::kString) {
      return want.elements<std::string>()[i] == got.elements<std::string>()[i];
    }
    if (!is_float) return tfn::IntAt(want, i) == tfn::IntAt(got, i);
    const double x = tfn::DoubleAt(want, i);
    const double y = tfn::DoubleAt(got, i);
    if (!std::isfinite(x)) return x == y || (std::isnan(x) && std::isnan(y));
    return std::abs(x - y) <= tolerance * (std::abs(x) + std::max(scale, 1e-4));
  };
  for (int64_t i = 0; i < count; ++i) {
    if (!agree(i)) return i;
  }
  return -1;
}

std::optional<std::string> Difference(const std::string& name,
                                      const tfn::Tensor& eager,
                                      const tfn::Tensor& traced) {
  const auto versus = [&](const auto& a, const auto& b,
                          std::string_view place = "") {
    return absl::StrCat(name, place, " is ", a, " eagerly but ", b,
                        " when traced");
  };
  if (eager.dtype() != traced.dtype() || eager.shape() != traced.shape()) {
    return versus(tfn::TensorSpec::Of(eager).ToString(),
                  tfn::TensorSpec::Of(traced).ToString());
  }
  if (eager.dtype() == tfn::DType::kVariant) {
    const auto& a = eager.object<tfn::TensorList>();
    const auto& b = traced.object<tfn::TensorList>();
    if (a.length() != b.length())
      return versus(a.length(), b.length(), "'s size");
    for (int64_t i = 0; i < a.length(); ++i) {
      const absl::StatusOr<tfn::Tensor> x = a.Get(i);
      const absl::StatusOr<tfn::Tensor> y = b.Get(i);
      if (!x.ok() || !y.ok()) continue;  // It was never written.
      if (auto found = Difference(absl::StrCat(name, "[", i, "]"), *x, *y))
        return found;
    }
    return std::nullopt;
  }
  const tfn::Tensor want = Take(eager.In(nullptr));
  const tfn::Tensor got = Take(traced.In(nullptr));
  const int64_t at = FirstDifference(want, got);
  if (at < 0) return std::nullopt;
  return versus(
      tfn::FormatElements(want), tfn::FormatElements(got),
      want.rank() == 0 ? "" : absl::StrCat(", from element ", at, " on,"));
}

}  // namespace

bool IsChecking() { return journal != nullptr; }

void NoteWrite(const tfn::Tensor& handle) {
  if (journal == nullptr) return;
  const auto& variable = handle.object<tfn::Variable>();
  journal->try_emplace(variable.id(), Watched{handle, Take(variable.Read())});
}

Tensors CheckedCall(const tfn::ConcreteFunction& trace,
                    absl::FunctionRef<Tensors()> eager,
                    absl::FunctionRef<Tensors()> traced) {
  std::optional<int64_t> seed;
  if (Draws(trace.graph())) {
    const tfn::Value most =
        tfn::IntConstant(std::numeric_limits<int32_t>::max());
    seed = tfn::IntAt(
        Take(tfn::RandomUniform(tfn::Dims(), tfn::IntConstant(0), most, {})
                 .ToHost()),
        0);
  }
  Journal watched;
  Tensors want;
  {
    // No tape sees the run that is undone.
    const tfn::UnrecordedScope unrecorded;
    journal = &watched;
    const absl::Cleanup undo = [&] {
      journal = nullptr;
      for (auto& [id, each] : watched) {
        each.after = each.variable().Read().value_or(each.before);
        each.variable().Write(each.before).IgnoreError();
      }
    };
    std::ranges::for_each(trace.variables(), NoteWrite);
    if (seed) tfn::SetRandomSeed(seed);
    want = eager();
  }
  if (seed) tfn::SetRandomSeed(seed);
  Tensors got = traced();

  const auto report = [&](const std::optional<std::string>& difference) {
    if (!difference) return;
    Throw(tfn::FailedPrecondition(
        "`", trace.name(), "` differs from its eager run: ", *difference,
        ". A trace reads what it captures only once: pass what changes as an "
        "argument, or keep it in a Variable."));
  };
  if (want.size() != got.size()) {
    report(absl::StrCat("it gives ", want.size(), " tensors eagerly but ",
                        got.size(), " when traced"));
  }
  for (size_t i = 0; i < got.size(); ++i) {
    report(Difference(absl::StrCat("result ", i),
                      Bridge::ValueOf(want[i]).tensor(),
                      Bridge::ValueOf(got[i]).tensor()));
  }
  for (const auto& [id, each] : watched) {
    report(
        Difference(absl::StrCat("the variable `", each.variable().name(), "`"),
                   each.after, Take(each.variable().Read())));
  }
  return got;
}

}  // namespace tracefn::internal

// What the tests of datasets share.

#ifndef CORE_DATA_TESTING_H_
#define CORE_DATA_TESTING_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/data/builders.h"
#include "core/data/iterator_handle.h"
#include "core/ops/math/math.h"
#include "core/trace/control_flow.h"
#include "core/trace/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn::data {

inline const TensorSpec kNumber = {DType::kInt64, PartialShape::Scalar()};

inline Value N(int64_t value) { return Constant(Tensor::Scalar(value)); }
inline Value No() { return Constant(Tensor::Scalar(false)); }
inline Value Count(int64_t stop) { return RangeDataset(N(0), N(stop), N(1)); }
inline Value Endless() { return Count(INT64_MAX); }

inline Closure Of(const std::function<Value(const Value&)>& body,
                  const TensorSpec& spec = kNumber) {
  return Traced({spec}, [&](ValueSpan x) { return Values{body(x[0])}; })
      .closure();
}

// Calls `see` with each number, and passes that on unless it fails.
inline Closure Seeing(std::function<absl::Status(int64_t)> see) {
  auto function = std::make_shared<HostFunction>();
  function->results = {kNumber};
  function->call =
      [see = std::move(see)](
          absl::Span<const Tensor> x) -> absl::StatusOr<std::vector<Tensor>> {
    TFN_RETURN_IF_ERROR(see(IntAt(x[0], 0)));
    return std::vector<Tensor>{x[0]};
  };
  return Of([&](const Value& x) { return CallHost(function, {x}).value()[0]; });
}

class Pass {
 public:
  explicit Pass(const Value& dataset)
      : handle_(MakeIterator(dataset).ToHost().value()) {}

  IteratorHandle* operator->() const {
    return &handle_.object<IteratorHandle>();
  }

  // The next elements, with "!" and its code for each error.
  std::string Take(int64_t count = INT64_MAX) const {
    std::vector<std::string> parts;
    for (Element element; count-- > 0;) {
      const absl::StatusOr<bool> found = (*this)->Next(element);
      if (found.ok() && !*found) break;
      parts.push_back(
          found.ok() ? Text(Values(element.begin(), element.end()))
                     : "!" + absl::StatusCodeToString(found.status().code()));
    }
    return absl::StrJoin(parts, " ");
  }

 private:
  Tensor handle_;
};

inline std::string All(const Value& dataset) { return Pass(dataset).Take(); }

}  // namespace tfn::data

#endif  // CORE_DATA_TESTING_H_

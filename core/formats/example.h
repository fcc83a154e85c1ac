// The wire form of tf.train.Example and SequenceExample. It is read in place,
// and only where a caller looks, which is several times as fast as building the
// messages. Whatever returns false has met bytes that are no such message.

#ifndef CORE_FORMATS_EXAMPLE_H_
#define CORE_FORMATS_EXAMPLE_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/tensor/dtype.h"

namespace tfn {

// The maps of a message, by their field numbers. A SequenceExample has both.
enum class ExampleMap : uint8_t { kFeatures = 1, kFeatureLists = 2 };

// Visits each entry. Of those with one key, the last counts.
bool ForEachEntry(
    std::string_view example, ExampleMap map,
    absl::FunctionRef<void(std::string_view key, std::string_view value)>
        visit);

// Visits each Feature of a FeatureList, until `visit` returns false.
bool ForEachStep(std::string_view feature_list,
                 absl::FunctionRef<bool(std::string_view feature)> visit);

// The values of many Features of one dtype: string, float32 or int64.
class FeatureValues {
 public:
  explicit FeatureValues(DType dtype) : dtype_(dtype) {}

  // Returns the dtype of the Feature's list, kInvalid if it has none, or
  // nullopt if it is damaged. Only a list of dtype() adds values.
  std::optional<DType> Append(std::string_view feature);

  DType dtype() const { return dtype_; }
  int64_t size() const;
  // Strings are views of the Features.
  template <typename T>
  const std::vector<T>& as() const {
    return std::get<std::vector<T>>(lists_);
  }

 private:
  bool AppendList(std::string_view list);
  void Truncate(int64_t size);

  DType dtype_;
  std::tuple<std::vector<std::string_view>, std::vector<float>,
             std::vector<int64_t>>
      lists_;
};

}  // namespace tfn

#endif  // CORE_FORMATS_EXAMPLE_H_

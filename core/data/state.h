// The bytes in which an iterator is saved.

#ifndef CORE_DATA_STATE_H_
#define CORE_DATA_STATE_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/element.h"

namespace tfn::data {

// Either saves or restores: each function writes its argument out, or else
// overwrites it. So one list of an iterator's fields serves both ways. After a
// failure they do nothing.
class State {
 public:
  State();  // Saves.
  // Restores from what Finish gave, which must outlive this.
  explicit State(std::string_view saved);

  bool is_restoring() const { return is_restoring_; }
  bool ok() const { return status_.ok(); }
  void Fail(const absl::Status& status) { status_.Update(status); }

  // A restored number must lie in [least, most].
  void Int(int64_t& number, int64_t least = 0,
           int64_t most = std::numeric_limits<int64_t>::max());
  void Word(uint64_t& word);
  void Bool(bool& flag);
  void Text(std::string& text);
  void Error(absl::Status& status);  // Without its payloads.
  void Tensors(Element& element);

  // For a container of any length. `transfer` is called with each item.
  template <typename Items, typename F>
  void Each(Items& items, F transfer) {
    int64_t count = std::ssize(items);
    Int(count, 0, std::ssize(rest_));
    if (is_restoring_) items.clear();
    for (int64_t i = 0; i < count && ok(); ++i)
      transfer(is_restoring_ ? items.emplace_back() : items[i]);
  }
  template <typename Items>
  void Elements(Items& elements) {
    Each(elements, [&](Element& element) { Tensors(element); });
  }

  // For what must be the same in the dataset that is restored. `what` is for
  // the message: "the number of files".
  void Expect(std::string_view what, std::string_view value);
  void Expect(std::string_view what, int64_t value);

  // Has Finish call `change` if all has been restored. For changes outside the
  // iterator, which a failure could not take back.
  void OnRestored(std::function<void()> change);

  // The first failure, or else the saved bytes, with a checksum.
  absl::StatusOr<std::string> Finish() &&;

 private:
  void Bytes(void* data, size_t size);
  void One(Tensor& tensor);
  void Nested(Tensor& handle);
  void Damaged();

  const bool is_restoring_ = false;
  std::string saved_;
  std::string_view rest_;
  int depth_ = 0;  // Of the dataset whose elements are being transferred.
  absl::Status status_;
  std::vector<std::function<void()>> changes_;
};

}  // namespace tfn::data

#endif  // CORE_DATA_STATE_H_

#include "core/data/state.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/crc/crc32c.h"
#include "core/data/dataset.h"

namespace tfn::data {
namespace {

// Starts the bytes, and ends in the version of their format.
constexpr std::string_view kMagic = "tfndata1";
constexpr int kMaxNesting = 64;

std::string ChecksumOf(std::string_view bytes) {
  const auto crc = static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
  return {reinterpret_cast<const char*>(&crc), sizeof(crc)};
}

}  // namespace

State::State() : saved_(kMagic) {}

State::State(std::string_view saved) : is_restoring_(true) {
  const size_t end = saved.size() - sizeof(uint32_t);
  if (saved.size() < kMagic.size() + sizeof(uint32_t) ||
      !saved.starts_with(kMagic) ||
      saved.substr(end) != ChecksumOf(saved.substr(0, end))) {
    Damaged();
    return;
  }
  rest_ = saved.substr(kMagic.size(), end - kMagic.size());
}

void State::Damaged() {
  Fail(absl::DataLossError(
      "the saved data is damaged, or was not written by tracefn for this "
      "dataset"));
}

void State::Bytes(void* data, size_t size) {
  if (!ok() || size == 0) return;
  if (!is_restoring_) {
    saved_.append(static_cast<const char*>(data), size);
    return;
  }
  if (size > rest_.size()) return Damaged();
  std::memcpy(data, rest_.data(), size);
  rest_.remove_prefix(size);
}

void State::Int(int64_t& number, int64_t least, int64_t most) {
  int64_t copy = number;
  Bytes(&copy, sizeof(copy));
  if (!is_restoring_ || !ok()) return;
  if (copy < least || copy > most) return Damaged();
  number = copy;
}

void State::Word(uint64_t& word) { Bytes(&word, sizeof(word)); }

void State::Bool(bool& flag) {
  int64_t number = flag ? 1 : 0;
  Int(number, 0, 1);
  flag = number != 0;
}

void State::Text(std::string& text) {
  int64_t size = std::ssize(text);
  Int(size, 0, std::ssize(rest_));
  if (is_restoring_) text.resize(size);
  Bytes(text.data(), size);
}

void State::Error(absl::Status& status) {
  auto code = static_cast<int64_t>(status.code());
  Int(code, 0, static_cast<int64_t>(absl::StatusCode::kUnauthenticated));
  if (code == 0) return;
  std::string message(status.message());
  Text(message);
  if (is_restoring_) status = {static_cast<absl::StatusCode>(code), message};
}

void State::Tensors(Element& element) {
  Each(element, [&](Tensor& tensor) { One(tensor); });
}

void State::One(Tensor& tensor) {
  std::string name(tensor ? NameOf(tensor.dtype()) : "");
  Text(name);
  const std::optional<DType> dtype = DTypeFromName(name);
  if (!dtype || *dtype == DType::kInvalid) return Damaged();
  if (!IsIn(*dtype, kData)) return Nested(tensor);
  Dims shape = tensor ? tensor.shape() : Dims();
  Each(shape, [&](int64_t& size) { Int(size); });
  if (!ok()) return;
  if (is_restoring_) {
    const size_t each = IsPlain(*dtype) ? SizeOf(*dtype) : sizeof(int64_t);
    if (!CheckShape(shape).ok() || NumElements(shape) * each > rest_.size())
      return Damaged();
    absl::StatusOr<Tensor> fresh = Tensor::Allocate(*dtype, shape);
    if (!fresh.ok()) return Fail(fresh.status());
    tensor = *std::move(fresh);
  }
  if (*dtype == DType::kString) {
    for (std::string& text : tensor.mutable_elements<std::string>()) Text(text);
    return;
  }
  const std::string_view bytes = rest_.substr(0, tensor.bytes());
  if (*dtype == DType::kBool &&
      std::ranges::any_of(bytes, [](uint8_t byte) { return byte > 1; })) {
    return Damaged();
  }
  Bytes(tensor.mutable_raw(), tensor.bytes());
}

void State::Nested(Tensor& handle) {
  std::vector<Element> elements;
  if (!is_restoring_) {
    const absl::StatusOr<Dataset> dataset = Dataset::Of(handle);
    if (!dataset.ok() || dataset->recipe().elements == nullptr) {
      return Fail(FailedPrecondition(
          "an element that holds ", handle.any_object()->tag().name,
          " cannot be saved, unless that is a window. Make the dataset in "
          "the function of flat_map or interleave."));
    }
    elements = *dataset->recipe().elements;
  }
  if (++depth_ > kMaxNesting) return Damaged();
  Elements(elements);
  --depth_;
  if (is_restoring_) handle = Dataset::OfElements(std::move(elements)).handle();
}

void State::Expect(std::string_view what, std::string_view value) {
  std::string saved(value);
  Text(saved);
  if (!ok() || saved == value) return;
  Fail(FailedPrecondition("the saved iterator is of another dataset: ", what,
                          " was ", saved, ", but is now ", value));
}

void State::Expect(std::string_view what, int64_t value) {
  Expect(what, absl::StrCat(value));
}

void State::OnRestored(std::function<void()> change) {
  if (is_restoring_) changes_.push_back(std::move(change));
}

absl::StatusOr<std::string> State::Finish() && {
  if (!rest_.empty()) Damaged();
  TFN_RETURN_IF_ERROR(status_);
  for (const auto& change : changes_) change();
  if (!is_restoring_) saved_ += ChecksumOf(saved_);
  return std::move(saved_);
}

}  // namespace tfn::data

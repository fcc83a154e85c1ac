// Datasets whose elements are datasets of their input's elements.

#include <deque>
#include <map>

#include "core/data/kit.h"

namespace tfn::data {
namespace {

struct Windowing {
  int64_t span;  // From a window's first element to just after its last.
  int64_t shift;
  int64_t stride;
  bool drops_remainder;
};

class WindowIterator final : public Iterator {
 public:
  WindowIterator(const Context& context, const Dataset& input,
                 const Windowing& windowing)
      : input_(input.Iterate(context)), windowing_(windowing) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    const auto [span, shift, stride, drops_remainder] = windowing_;
    while (std::ssize(buffer_) < span) {
      TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(out));
      if (!found) break;
      if (to_skip_ > 0) {
        --to_skip_;
      } else {
        buffer_.push_back(std::exchange(out, {}));
      }
    }
    const int64_t size = std::ssize(buffer_);
    if (size == 0 || (drops_remainder && size < span)) return false;
    std::vector<std::vector<Element>> columns(buffer_[0].size());
    for (int64_t k = 0; k <= (size - 1) / stride; ++k) {
      const Element& element = buffer_[k * stride];
      for (size_t i = 0; i < std::min(columns.size(), element.size()); ++i)
        columns[i].push_back({element[i]});
    }
    out.clear();
    for (std::vector<Element>& column : columns)
      out.push_back(Dataset::OfElements(std::move(column)).handle());
    buffer_.erase(buffer_.begin(), buffer_.begin() + std::min(shift, size));
    to_skip_ = std::max<int64_t>(shift - size, 0);
    return true;
  }
  void TransferFields(State& state) override {
    state.Expect("the span of a window", windowing_.span);
    state.Int(to_skip_);
    state.Elements(buffer_);
    input_->Transfer(state);
  }

  const IteratorPtr input_;
  const Windowing& windowing_;
  std::deque<Element> buffer_;
  int64_t to_skip_ = 0;
};

absl::StatusOr<Recipe> MakeWindow(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dataset input, Dataset::Of(c.input(0)));
  TFN_ASSIGN_OR_RETURN(const int64_t size, CountAt(c, 1, "size", 1));
  TFN_ASSIGN_OR_RETURN(const int64_t shift, CountAt(c, 2, "shift", 1));
  TFN_ASSIGN_OR_RETURN(const int64_t stride, CountAt(c, 3, "stride", 1));
  TFN_ASSIGN_OR_RETURN(const int64_t drops, c.Int(4));
  const int64_t span =
      size - 1 > (kMaxCount - 1) / stride ? kMaxCount : (size - 1) * stride + 1;
  const int64_t least = drops != 0 ? span : 1;
  int64_t n = input.cardinality();
  if (n >= 0) n = n < least ? 0 : (n - least) / shift + 1;
  return RecipeOf<WindowIterator>(n, input,
                                  Windowing{span, shift, stride, drops != 0});
}

// Its input's elements start with a key and the size of that key's windows. Its
// own are a key and a window.
class GroupIterator final : public Iterator {
 public:
  GroupIterator(const Context& context, const Dataset& input)
      : input_(input.Iterate(context)) {}

 private:
  using Groups = std::map<int64_t, std::vector<Element>>;

  absl::StatusOr<bool> Produce(Element& out) override {
    const auto is_number = [&](size_t i) {
      return i < out.size() && out[i].dtype() == DType::kInt64 &&
             out[i].rank() == 0;
    };
    while (true) {
      TFN_ASSIGN_OR_RETURN(const bool found, input_->Next(out));
      if (!found) return !groups_.empty() && Give(groups_.begin(), out);
      if (!is_number(0) || !is_number(1))
        return InvalidArgument(
            "a key and a window's size must be int64 scalars");
      const int64_t size = IntAt(out[1], 0);
      if (size < 1)
        return InvalidArgument("a window's size must be at least 1, but is ",
                               size);
      const auto group = groups_.try_emplace(IntAt(out[0], 0)).first;
      group->second.emplace_back(out.begin() + 2, out.end());
      if (std::ssize(group->second) >= size) return Give(group, out);
    }
  }
  void TransferFields(State& state) override {
    std::vector<std::pair<int64_t, std::vector<Element>>> all(groups_.begin(),
                                                              groups_.end());
    state.Each(all, [&](auto& group) {
      state.Int(group.first, ~kMaxCount);
      state.Elements(group.second);
    });
    if (state.is_restoring()) groups_.insert(all.begin(), all.end());
    input_->Transfer(state);
  }

  bool Give(Groups::iterator group, Element& out) {
    out = {Tensor::Scalar(group->first),
           Dataset::OfElements(std::move(group->second)).handle()};
    groups_.erase(group);
    return true;
  }

  const IteratorPtr input_;
  Groups groups_;
};

const Registration kRegistration([] {
  DefineDataset(
      {.name = "WindowDataset",
       .signature = "input_dataset: variant, size: int64, shift: int64, "
                    "stride: int64, drop_remainder: bool -> handle: variant"},
      MakeWindow);
  DefineDataset({.name = "GroupByKeyDataset",
                 .signature = "input_dataset: variant -> handle: variant"},
                [](HostContext& c) -> absl::StatusOr<Recipe> {
                  TFN_ASSIGN_OR_RETURN(const Dataset input,
                                       Dataset::Of(c.input(0)));
                  return RecipeOf<GroupIterator>(kUnknownCardinality, input);
                });
});

}  // namespace
}  // namespace tfn::data

// Takes arguments and results apart into tensors, and puts them back together.
//
// A nest is a Tensor, TensorSpec, Variable or TensorArray; a number, enum,
// string or Shape; or a tuple, pair, array, vector, map or optional of nests.

#ifndef TRACEFN_NEST_H_
#define TRACEFN_NEST_H_

#include <array>
#include <cstring>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "tracefn/tensor.h"
#include "tracefn/tensor_array.h"
#include "tracefn/variable.h"

namespace tfn {
class Value;
}  // namespace tfn

namespace tracefn::internal {

using Tensors = std::vector<Tensor>;

// A list of trivial values that allocates only once it has more than kInline.
template <typename T, size_t kInline>
class SmallList {
 public:
  void Append(const T* values, size_t count) {
    if (size_ + count <= kInline) [[likely]] {
      std::copy_n(values, count, inline_ + size_);
    } else {
      if (size_ <= kInline) spilled_.assign(inline_, inline_ + size_);
      spilled_.insert(spilled_.end(), values, values + count);
    }
    size_ += count;
  }
  std::span<const T> span() const {
    return {size_ <= kInline ? inline_ : spilled_.data(), size_};
  }

 private:
  size_t size_ = 0;
  T inline_[kInline];
  std::vector<T> spilled_;
};

// The tensors of a nest, which must outlive this, and a key for all else in it.
class Flat {
 public:
  // The key of a call must also tell what its TensorArrays hold, since the
  // trace may depend on that.
  explicit Flat(bool is_call = false) : is_call_(is_call) {}

  void Add(const Tensor& tensor) {
    AddValue(reinterpret_cast<const tfn::Value*>(tensor.storage_));
  }
  void Add(const TensorSpec& spec);
  void Add(const Variable& variable);
  void Add(const TensorArray& array);
  template <typename T>
  void AddKey(const T& value) {
    key_.Append(reinterpret_cast<const char*>(&value), sizeof(T));
  }
  void AddText(std::string_view text) {
    AddKey(text.size());
    key_.Append(text.data(), text.size());
  }

  // Null for each of specs().
  std::span<const tfn::Value* const> values() const { return values_.span(); }
  const std::vector<const TensorSpec*>& specs() const { return specs_; }
  std::span<const Variable* const> variables() const {
    return variables_.span();
  }
  std::string_view key() const {
    return {key_.span().data(), key_.span().size()};
  }
  Tensors CopyTensors() const;

 private:
  void AddValue(const tfn::Value* value) { values_.Append(&value, 1); }

  const bool is_call_;
  SmallList<const tfn::Value*, 16> values_;
  SmallList<const Variable*, 8> variables_;
  SmallList<char, 192> key_;
  std::vector<const TensorSpec*> specs_;
};

// Hands out tensors in order, and then null ones.
class Source {
 public:
  // Across a call, a TensorArray must not share what later writes find out.
  explicit Source(std::span<Tensor> tensors = {}, bool is_call = false)
      : tensors_(tensors), is_call_(is_call) {}

  Tensor Next() {
    return next_ < tensors_.size() ? std::move(tensors_[next_++]) : Tensor();
  }
  TensorArray NextLike(const TensorArray& array);

 private:
  std::span<Tensor> tensors_;
  size_t next_ = 0;
  bool is_call_;
};

template <typename T, template <typename...> class Template>
inline constexpr bool kIs = false;
template <template <typename...> class Template, typename... Ts>
inline constexpr bool kIs<Template<Ts...>, Template> = true;

template <typename T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <typename T>
concept Text = std::convertible_to<const T&, std::string_view>;
template <typename T, typename... Choices>
concept OneOf = (std::is_same_v<T, Choices> || ...);

template <typename T>
void Flatten(const T& nest, Flat& flat) {
  if constexpr (OneOf<T, Tensor, TensorSpec, Variable, TensorArray>) {
    flat.Add(nest);
  } else if constexpr (OneOf<T, float, double>) {
    flat.AddKey(nest == nest ? nest : std::numeric_limits<T>::quiet_NaN());
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    flat.AddKey(nest);
  } else if constexpr (Text<T>) {
    flat.AddText(nest);
  } else if constexpr (std::is_same_v<T, Shape>) {
    flat.AddKey(nest.rank());
    Flatten(nest.sizes(), flat);
  } else if constexpr (TupleLike<T>) {
    std::apply([&](const auto&... parts) { (Flatten(parts, flat), ...); },
               nest);
  } else if constexpr (kIs<T, std::optional>) {
    flat.AddKey(nest.has_value());
    if (nest) Flatten(*nest, flat);
  } else {
    static_assert(kIs<T, std::vector> || kIs<T, std::map>,
                  "tracefn cannot pass this type. Pass tensors, variables, "
                  "TensorArrays, numbers, enums, strings or shapes, or tuples, "
                  "vectors, maps or optionals of them.");
    flat.AddKey(nest.size());
    for (const auto& part : nest) Flatten(part, flat);
  }
}

// A nest like `nest`, with the next of `source` for each tensor or spec. It
// owns all its parts.
template <typename T>
auto Rebuild(const T& nest, Source& source) {
  const auto rebuild = [&](const auto& part) { return Rebuild(part, source); };
  if constexpr (OneOf<T, Tensor, TensorSpec>) {
    return source.Next();
  } else if constexpr (std::is_same_v<T, TensorArray>) {
    return source.NextLike(nest);
  } else if constexpr (Text<T>) {
    return std::string(nest);
  } else if constexpr (TupleLike<T>) {
    // Braces evaluate from left to right.
    return std::apply(
        [&](const auto&... parts) {
          if constexpr (kIs<T, std::tuple>) {
            return std::tuple<decltype(rebuild(parts))...>{rebuild(parts)...};
          } else if constexpr (kIs<T, std::pair>) {
            return std::pair{rebuild(parts)...};
          } else {
            return std::array<decltype(rebuild(nest[0])), sizeof...(parts)>{
                rebuild(parts)...};
          }
        },
        nest);
  } else if constexpr (kIs<T, std::optional>) {
    std::optional<decltype(rebuild(*nest))> copy;
    if (nest) copy = rebuild(*nest);
    return copy;
  } else if constexpr (kIs<T, std::vector>) {
    std::vector<decltype(rebuild(nest[0]))> copy;
    copy.reserve(nest.size());
    for (const auto& part : nest) copy.push_back(rebuild(part));
    return copy;
  } else if constexpr (kIs<T, std::map>) {
    std::map<typename T::key_type, decltype(rebuild(nest.begin()->second)),
             typename T::key_compare>
        copy(nest.key_comp());
    for (const auto& [key, part] : nest) copy.emplace(key, rebuild(part));
    return copy;
  } else {
    return nest;
  }
}

template <typename T>
using Rebuilt =
    decltype(Rebuild(std::declval<const T&>(), std::declval<Source&>()));

template <typename T>
Rebuilt<T> Fill(const T& nest, Tensors tensors) {
  Source source(tensors);
  return Rebuild(nest, source);
}

template <typename T>
Tensors TensorsOf(const T& nest) {
  Flat flat;
  Flatten(nest, flat);
  return flat.CopyTensors();
}

// How many tensors every T has, or -1 if its type does not tell.
template <typename T>
inline constexpr int kTensorCount = -1;
template <>
inline constexpr int kTensorCount<Tensor> = 1;
template <typename... Ts>
inline constexpr int kTensorCount<std::tuple<Ts...>> =
    ((kTensorCount<Ts> >= 0) && ...) ? (kTensorCount<Ts> + ... + 0) : -1;
template <typename A, typename B>
inline constexpr int kTensorCount<std::pair<A, B>> =
    kTensorCount<std::tuple<A, B>>;
template <size_t kCount>
inline constexpr int kTensorCount<std::array<Tensor, kCount>> = kCount;

// For results that are known by their type alone.
template <typename T>
T FromTensors(Tensors tensors) {
  if constexpr (std::is_same_v<T, Tensors>) {
    return tensors;
  } else {
    static_assert(kTensorCount<T> >= 0,
                  "return a Tensor, or a tuple or vector of them");
    return Fill(T{}, std::move(tensors));
  }
}

// What a callable that returns void is taken to return, so that void needs no
// code of its own. static_cast<void> undoes it.
using Nothing = std::tuple<>;

template <typename F, typename... Args>
auto Invoke(F& f, Args&&... args) {
  if constexpr (std::is_void_v<std::invoke_result_t<F&, Args...>>) {
    f(std::forward<Args>(args)...);
    return Nothing();
  } else {
    return f(std::forward<Args>(args)...);
  }
}

// The nest that holds what `F` returns, and that or void.
template <typename F, typename... Args>
using NestOf =
    Rebuilt<decltype(Invoke(std::declval<F&>(), std::declval<Args>()...))>;
template <typename F, typename... Args>
using ResultOf =
    std::conditional_t<std::is_void_v<std::invoke_result_t<F&, Args...>>, void,
                       NestOf<F, Args...>>;

// Calls `f` with the parts of a tuple.
template <typename F, typename Tuple>
auto InvokeWith(F& f, Tuple arguments) {
  return std::apply(
      [&](auto&... parts) { return Invoke(f, std::move(parts)...); },
      arguments);
}

}  // namespace tracefn::internal

#endif  // TRACEFN_NEST_H_

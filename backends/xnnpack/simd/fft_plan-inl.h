// The plans of fft_plan.cc. Included once for each instruction set, in a
// namespace that defines kVectorBytes, with a copy of pocketfft of its own.

#undef POCKETFFT_HDRONLY_H
#include "pocketfft_hdronly.h"

template <typename T>
class Plan final : public FftPlan {
 public:
  explicit Plan(const FftShape& shape) : shape_(shape) {
    if (shape.is_real) {
      real_.emplace(shape.length);
    } else {
      complex_.emplace(shape.length);
    }
  }

  int64_t lanes() const override { return kLanes; }

  void Run(const void* input, const void* window, void* output, int64_t begin,
           int64_t end) const override {
    pocketfft::detail::arr<V> lines(std::max(shape_.length + 2, shape_.kept));
    for (int64_t first = begin; first < end; first += kLanes) {
      // Spare lanes do the last line again.
      const T* from[kLanes];
      T* to[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        const int64_t line = std::min(first + lane, end - 1);
        from[lane] = static_cast<const T*>(input) + StartOf(line);
        to[lane] = static_cast<T*>(output) + line * shape_.kept;
      }
      Transform(from, static_cast<const T*>(window), lines.data(), to);
    }
  }

 private:
  static constexpr int kLanes = std::max<size_t>(kVectorBytes / sizeof(T), 1);
  using Vector [[gnu::vector_size(kLanes * sizeof(T))]] = T;
  using V = std::conditional_t<kLanes == 1, T, Vector>;

  int64_t StartOf(int64_t line) const {
    int64_t start = 0;
    for (const auto [size, stride] : shape_.starts) {
      if (line < size) return start + line * stride;
      start += line % size * stride;
      line /= size;
    }
    return start;
  }

  // pocketfft's half spectrum lacks the imaginary parts that are always 0, so
  // it starts one place later than ours.
  void Transform(const T* const* from, const T* window, V* v,
                 T* const* to) const {
    const int64_t n = shape_.length;
    const T scale = shape_.is_inverse ? T{1} / static_cast<T>(n) : T{1};
    if (!shape_.is_real) {
      Load(from, window, shape_.given, v);
      complex_->exec(reinterpret_cast<pocketfft::detail::cmplx<V>*>(v), scale,
                     !shape_.is_inverse);
      Store(v, shape_.kept, to);
    } else if (shape_.is_inverse) {
      Load(from, window, shape_.given, v);
      v[1] = v[0];
      real_->exec(v + 1, scale, false);
      Store(v + 1, shape_.kept, to);
    } else {
      Load(from, window, shape_.given, v + 1);
      std::memset(v + 1 + shape_.given, 0, (n + 1 - shape_.given) * sizeof(V));
      real_->exec(v + 1, scale, true);
      v[0] = v[1];
      v[1] = V{};
      Store(v, shape_.kept, to);
    }
  }

  // Transposes a square of vectors, by swapping ever smaller blocks.
  template <int kBlock = kLanes / 2, int... kLane>
  [[gnu::always_inline]] static void Transpose(
      V* rows, std::integer_sequence<int, kLane...> lanes) {
    if constexpr (kBlock > 0) {
#pragma clang loop unroll(full)
      for (int i = 0; i < kLanes; ++i) {
        if ((i & kBlock) != 0) continue;
        const V a = rows[i];
        const V b = rows[i + kBlock];
        rows[i] = __builtin_shufflevector(
            a, b, ((kLane & kBlock) != 0 ? kLanes + kLane - kBlock : kLane)...);
        rows[i + kBlock] = __builtin_shufflevector(
            a, b, ((kLane & kBlock) != 0 ? kLanes + kLane : kLane + kBlock)...);
      }
      Transpose<kBlock / 2>(rows, lanes);
    }
  }

  static void Load(const T* const* from, const T* window, int64_t count, V* v) {
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      V square[kLanes];
      for (int k = 0; k < kLanes; ++k)
        std::memcpy(&square[k], from[k] + i, sizeof(V));
      if (window != nullptr) {
        V weights;
        std::memcpy(&weights, window + i, sizeof(V));
        for (V& part : square) part *= weights;
      }
      Transpose(square, std::make_integer_sequence<int, kLanes>());
      for (int k = 0; k < kLanes; ++k) v[i + k] = square[k];
    }
    for (; i < count; ++i) {
      for (int k = 0; k < kLanes; ++k)
        reinterpret_cast<T*>(v + i)[k] = from[k][i];
      if (window != nullptr) v[i] *= window[i];
    }
  }

  static void Store(const V* v, int64_t count, T* const* to) {
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      V square[kLanes];
      for (int k = 0; k < kLanes; ++k) square[k] = v[i + k];
      // The processor does not foresee stores to several short lines.
      const auto* next = reinterpret_cast<const char*>(to[kLanes - 1] + count);
      for (size_t at = 0; at + 64 <= sizeof square; at += 64)
        __builtin_prefetch(next + i * sizeof(V) + at, 1);
      Transpose(square, std::make_integer_sequence<int, kLanes>());
      for (int k = 0; k < kLanes; ++k)
        std::memcpy(to[k] + i, &square[k], sizeof(V));
    }
    for (; i < count; ++i) {
      for (int k = 0; k < kLanes; ++k)
        to[k][i] = reinterpret_cast<const T*>(v + i)[k];
    }
  }

  const FftShape shape_;
  std::optional<pocketfft::detail::pocketfft_r<T>> real_;
  std::optional<pocketfft::detail::pocketfft_c<T>> complex_;
};

inline std::unique_ptr<FftPlan> MakePlan(const FftShape& shape) {
  if (shape.is_double) return std::make_unique<Plan<double>>(shape);
  return std::make_unique<Plan<float>>(shape);
}

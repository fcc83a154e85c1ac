// Fourier transforms of many lines, by pocketfft. A vector holds one element of
// each of several lines, so a line's result does not depend on the others, nor
// on the instruction set.

#ifndef BACKENDS_XNNPACK_SIMD_FFT_PLAN_H_
#define BACKENDS_XNNPACK_SIMD_FFT_PLAN_H_

#include <cstdint>
#include <memory>
#include <vector>

namespace tfn::cpu {

// One of the composites "fft", "ifft", "rfft" and "irfft".
struct FftShape {
  bool is_double;
  bool is_real;
  bool is_inverse;
  int64_t length;
  int64_t given;  // Numbers in a line of the input, with 2 for a complex one.
  int64_t kept;   // Likewise of the output.

  // Where the lines of the input start, with the fastest axis first.
  struct Axis {
    int64_t size;
    int64_t stride;
  };
  std::vector<Axis> starts;
};

class FftPlan {
 public:
  virtual ~FftPlan() = default;

  // How many lines cost as much as one.
  virtual int64_t lanes() const = 0;
  // Transforms lines `begin` up to `end`, each times `window` unless that is
  // null. Throws std::bad_alloc.
  virtual void Run(const void* input, const void* window, void* output,
                   int64_t begin, int64_t end) const = 0;
};

// It has one lane unless `on_vectors`, and the processor has AVX2.
std::unique_ptr<FftPlan> MakeFftPlan(const FftShape& shape, bool on_vectors);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_SIMD_FFT_PLAN_H_

// A sum of floats that are added one by one, with about twice their precision,
// so that its error does not grow with their number.

#ifndef BACKENDS_XNNPACK_KERNELS_RUNNING_SUM_H_
#define BACKENDS_XNNPACK_KERNELS_RUNNING_SUM_H_

#include <cmath>

namespace tfn::cpu {

template <typename T>
class RunningSum;

template <>
class RunningSum<float> {
 public:
  RunningSum() = default;
  explicit RunningSum(float start) : sum_(start) {}

  void Add(float x) { sum_ += x; }
  float value() const { return static_cast<float>(sum_); }

 private:
  double sum_;
};

// Knuth's two-sum finds exactly what each addition rounds off.
template <>
class RunningSum<double> {
 public:
  RunningSum() = default;
  explicit RunningSum(double start) : sum_(start), lost_(0) {}

  void Add(double x) {
    const double sum = sum_ + x;
    const double taken = sum - sum_;
    lost_ += (sum_ - (sum - taken)) + (x - taken);
    sum_ = sum;
  }
  // `lost_` is NaN beside an infinity, and a 0 would change the sign of -0.
  double value() const { return std::abs(lost_) > 0 ? sum_ + lost_ : sum_; }

 private:
  double sum_, lost_;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_RUNNING_SUM_H_

#include "core/program/reference/reference.h"

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "core/tensor/elements.h"
#include "core/tensor/tensor_list.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

using enum DType;

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();

Tensor F(absl::Span<const float> values) { return Tensor::Vector(values); }
Tensor F(DimsView shape, absl::Span<const float> values) {
  return Tensor::Of(shape, values);
}
Tensor Of(DType dtype, DimsView values) {
  return TensorOfInts(dtype, {std::ssize(values)}, values);
}
Tensor I(DimsView values) { return Of(kInt32, values); }
Tensor I(DimsView shape, DimsView values) {
  return TensorOfInts(kInt32, shape, values);
}
Tensor Strings(absl::Span<const std::string> values) {
  return Tensor::Vector(values);
}

absl::Status Into(Tensor& out, tfn_op op, const std::vector<Tensor>& inputs,
                  const Dims& params = {}) {
  std::vector<const Tensor*> pointers(inputs.size());
  std::ranges::transform(inputs, pointers.begin(), [](auto& x) { return &x; });
  return RunReference({.op = op, .params = params}, pointers, {&out});
}

// The flat elements of the result, or else the error.
std::string Eval(tfn_op op, const std::vector<Tensor>& inputs,
                 const Dims& params, const Type& type) {
  Tensor out = AllocateValue(type).value();
  const absl::Status status = Into(out, op, inputs, params);
  if (!status.ok()) return std::string(status.message());
  if (type.is_list()) out = out.object<TensorList>().Stack().value();
  return FormatElements(out.View(out.dtype(), {out.num_elements()}), -1);
}

// For a result of the type of the first input.
std::string Eval(tfn_op op, const std::vector<Tensor>& inputs,
                 const Dims& params = {}) {
  return Eval(op, inputs, params, TypeOf(inputs[0]));
}

TEST(Reference, ComputesEachFunctionOfAFloat) {
  const std::vector<double> at_half = {1.6487212707,
                                       0.6487212707,
                                       -0.6931471806,
                                       0.4054651081,
                                       0.7071067812,
                                       1.4142135624,
                                       0.4794255386,
                                       0.8775825619,
                                       0.5463024898,
                                       0.5235987756,
                                       1.0471975512,
                                       0.4636476090,
                                       0.5210953055,
                                       1.1276259652,
                                       0.4621171573,
                                       0.4812118251,
                                       0.9624236501,
                                       0.5493061443,
                                       0.6224593312,
                                       0.5204998778,
                                       0.4795001222,
                                       0,
                                       1,
                                       0};
  for (tfn_op op = TFN_OP_EXP; op <= TFN_OP_ROUND; ++op) {
    Tensor out = Tensor::Scalar(0.0);
    ASSERT_TRUE(
        Into(out, op, {Tensor::Scalar(op == TFN_OP_ACOSH ? 1.5 : 0.5)}).ok());
    EXPECT_NEAR(DoubleAt(out, 0), at_half[op - TFN_OP_EXP], 1e-9)
        << sdk::OpName(op);
  }
}

TEST(Reference, KeepsSpecialFloats) {
  EXPECT_EQ(Eval(TFN_OP_ROUND, {F({1.5, 2.5, -0.5})}), "[2 2 -0]");
  EXPECT_EQ(Eval(TFN_OP_SIGN, {F({-3, -0.0, kNaN, kInf})}), "[-1 -0 nan 1]");
  EXPECT_EQ(Eval(TFN_OP_SIGMOID, {F({-kInf, kInf, 0})}), "[0 1 0.5]");
  EXPECT_EQ(Eval(TFN_OP_MAX, {F({kNaN, 1, 1}), F({1, kNaN, 2})}),
            "[nan nan 2]");
  EXPECT_EQ(Eval(TFN_OP_MIN, {F({kNaN, 1, 1}), F({1, kNaN, 2})}),
            "[nan nan 1]");
  EXPECT_EQ(Eval(TFN_OP_NE, {F({kNaN, 0}), F({kNaN, -0.0})}, {}, {kBool, {2}}),
            "[1 0]");
  EXPECT_EQ(Eval(TFN_OP_FLOOR_MOD, {F({-7, 7, 4, -4}), F({2, -2, -2, 2})}),
            "[1 -1 -0 0]");
  EXPECT_EQ(Eval(TFN_OP_REM, {F({-7, 7}), F({2, -2})}), "[-1 1]");
  EXPECT_EQ(Eval(TFN_OP_FLOOR_DIV, {F({1, -1}), F({0.1f, 2})}), "[10 -1]");
  EXPECT_EQ(Eval(TFN_OP_ATAN2, {F({0, 1}), F({1, 0})}), "[0 1.57079637]");
  EXPECT_EQ(
      Eval(TFN_OP_ADD, {Of(kFloat16, {2048, 2048}), Of(kFloat16, {1, 3})}),
      "[2048 2052]");
}

TEST(Reference, WrapsIntegers) {
  EXPECT_EQ(Eval(TFN_OP_ADD, {Of(kInt8, {127}), Of(kInt8, {1})}), "[-128]");
  EXPECT_EQ(Eval(TFN_OP_SUB, {Of(kUInt8, {0}), Of(kUInt8, {1})}), "[255]");
  EXPECT_EQ(Eval(TFN_OP_MUL, {Of(kUInt16, {65535}), Of(kUInt16, {65535})}),
            "[1]");
  EXPECT_EQ(Eval(TFN_OP_ABS, {Of(kInt8, {-128, -3, 4})}), "[-128 3 4]");
  EXPECT_EQ(Eval(TFN_OP_NEG, {Of(kInt64, {kLeast})}), "[-9223372036854775808]");
  EXPECT_EQ(Eval(TFN_OP_SIGN, {I({-5, 0, 5})}), "[-1 0 1]");
  EXPECT_EQ(Eval(TFN_OP_POW, {I({2, -3, 0, 2}), I({10, 3, 0, 32})}),
            "[1024 -27 1 0]");
  EXPECT_EQ(Eval(TFN_OP_SHL, {Of(kInt8, {1, 1, 3}), Of(kInt8, {-1, 9, 2})}),
            "[1 -128 12]");
  EXPECT_EQ(Eval(TFN_OP_SHR, {I({-8, -8}), I({1, 99})}), "[-4 -1]");
  EXPECT_EQ(Eval(TFN_OP_NOT, {Of(kUInt8, {1})}), "[254]");
  EXPECT_EQ(Eval(TFN_OP_NOT, {Of(kBool, {1, 0})}), "[0 1]");
  EXPECT_EQ(Eval(TFN_OP_XOR, {I({6}), I({3})}), "[5]");
  EXPECT_EQ(
      Eval(TFN_OP_LT, {Of(kUInt64, {1}), Of(kUInt64, {-1})}, {}, {kBool, {1}}),
      "[1]");
}

TEST(Reference, DividesIntegers) {
  const Tensor x = Of(kInt64, {7, -7, 7, kLeast});
  const Tensor y = Of(kInt64, {2, 2, -2, -1});
  EXPECT_EQ(Eval(TFN_OP_DIV, {x, y}), "[3 -3 -3 -9223372036854775808]");
  EXPECT_EQ(Eval(TFN_OP_REM, {x, y}), "[1 -1 1 0]");
  EXPECT_EQ(Eval(TFN_OP_FLOOR_DIV, {x, y}), "[3 -4 -4 -9223372036854775808]");
  EXPECT_EQ(Eval(TFN_OP_FLOOR_MOD, {x, y}), "[1 1 -1 0]");
  EXPECT_EQ(Eval(TFN_OP_DIV, {Of(kUInt64, {5}), Of(kUInt64, {-1})}), "[0]");
  EXPECT_EQ(Eval(TFN_OP_REM, {I({4, 5}), I({1, 0})}),
            "Integer division by zero: 5 / 0");
  EXPECT_NE(Eval(TFN_OP_POW, {I({2}), I({-1})}).find("2 to the power -1"),
            std::string::npos);
}

TEST(Reference, CastsSaturateFloatsAndWrapIntegers) {
  const Tensor x = F({-1e30f, -2.9f, kNaN, 2.9f, kInf});
  EXPECT_EQ(Eval(TFN_OP_CAST, {x}, {}, {kInt8, {5}}), "[-128 -2 0 2 127]");
  EXPECT_EQ(Eval(TFN_OP_CAST, {x}, {}, {kUInt64, {5}}),
            "[0 0 0 2 18446744073709551615]");
  EXPECT_EQ(Eval(TFN_OP_CAST, {F({0x1p63f})}, {}, {kInt64, {1}}),
            "[9223372036854775807]");
  EXPECT_EQ(Eval(TFN_OP_CAST, {F({kNaN, -0.0, 0.1f})}, {}, {kBool, {3}}),
            "[1 0 1]");
  EXPECT_EQ(Eval(TFN_OP_CAST, {I({257, -1})}, {}, {kUInt8, {2}}), "[1 255]");
  EXPECT_EQ(Eval(TFN_OP_CAST, {I({70000})}, {}, {kFloat16, {1}}), "[inf]");
}

TEST(Reference, Broadcasts) {
  EXPECT_EQ(
      Eval(TFN_OP_SUB, {I({2, 1, 2}, {10, 20, 30, 40}), I({3, 1}, {1, 2, 3})},
           {}, {kInt32, {2, 3, 2}}),
      "[9 19 8 18 7 17 29 39 28 38 27 37]");
  EXPECT_EQ(Eval(TFN_OP_SELECT,
                 {TensorOfInts(kBool, {2, 1}, {1, 0}), I({1, 2}), I({}, {9})},
                 {}, {kInt32, {2, 2}}),
            "[1 2 9 9]");
  EXPECT_EQ(Eval(TFN_OP_DIV, {I({0}, {}), I({0})}), "[]");
}

TEST(Reference, Reduces) {
  const Tensor x = I({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_EQ(Eval(TFN_OP_REDUCE, {x}, {TFN_OP_ADD, 0, 2}, {kInt32, {1, 2, 1}}),
            "[14 22]");
  EXPECT_EQ(Eval(TFN_OP_REDUCE, {x}, {TFN_OP_MUL, 1}, {kInt32, {2, 1, 2}}),
            "[3 8 35 48]");
  const auto of_nothing = [](tfn_op combiner, DType dtype) {
    return Eval(TFN_OP_REDUCE, {Of(dtype, {})}, {combiner, 0}, {dtype, {1}});
  };
  EXPECT_EQ(of_nothing(TFN_OP_MAX, kFloat32), "[-inf]");
  EXPECT_EQ(of_nothing(TFN_OP_MAX, kInt8), "[-128]");
  EXPECT_EQ(of_nothing(TFN_OP_MIN, kUInt16), "[65535]");
  EXPECT_EQ(of_nothing(TFN_OP_AND, kBool), "[1]");
  EXPECT_EQ(of_nothing(TFN_OP_OR, kBool), "[0]");
  std::vector<float> terms(1001, 1);
  terms[0] = 0x1p24;  // In float32, adding 1 to this does nothing.
  EXPECT_EQ(Eval(TFN_OP_REDUCE, {F(terms)}, {TFN_OP_ADD, 0}, {kFloat32, {1}}),
            "[16778216]");
}

TEST(Reference, FindsExtremesScansAndSorts) {
  const Tensor x = F({2, 3}, {5, 7, 7, 1, kNaN, kNaN});
  EXPECT_EQ(Eval(TFN_OP_ARG_REDUCE, {x}, {TFN_OP_MAX, 1}, {kInt64, {2, 1}}),
            "[1 1]");
  EXPECT_EQ(Eval(TFN_OP_ARG_REDUCE, {x}, {TFN_OP_MIN, 1}, {kInt64, {2, 1}}),
            "[0 1]");
  const Tensor y = I({3, 2}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(Eval(TFN_OP_SCAN, {y}, {TFN_OP_ADD, 0, 0, 0}), "[1 2 4 6 9 12]");
  EXPECT_EQ(Eval(TFN_OP_SCAN, {y}, {TFN_OP_MUL, 0, 1, 1}), "[15 24 5 6 1 1]");
  const Tensor z = F({2, kNaN, 0, 2, -0.0});
  EXPECT_EQ(Eval(TFN_OP_ARG_SORT, {z}, {0}, {kInt32, {5}}), "[2 4 0 3 1]");
  EXPECT_EQ(Eval(TFN_OP_ARG_SORT, {z}, {1}, {kInt32, {5}}), "[1 0 3 2 4]");
}

TEST(Reference, MovesElements) {
  const Tensor x = I({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(Eval(TFN_OP_STRIDED, {x}, {0, 1, 3}, {kInt32, {3, 2}}),
            "[1 4 2 5 3 6]");
  EXPECT_EQ(Eval(TFN_OP_STRIDED, {x}, {5, -2, 0}, {kInt32, {3, 2}}),
            "[6 6 4 4 2 2]");
  EXPECT_EQ(Eval(TFN_OP_CONCAT, {x, I({2, 0}, {}), I({2, 1}, {8, 9})}, {1},
                 {kInt32, {2, 4}}),
            "[1 2 3 8 4 5 6 9]");
  EXPECT_EQ(Eval(TFN_OP_PAD, {I({1, 2}, {1, 2}), I({}, {0})},
                 {1, 0, 5, 0, 1, 1}, {kInt32, {2, 4}}),
            "[0 0 0 0 1 0 2 0]");
  EXPECT_EQ(Eval(TFN_OP_RESHAPE, {F({1})}, {}, {kUInt8, {4}}), "[0 0 128 63]");
  EXPECT_EQ(Eval(TFN_OP_IOTA, {}, {}, {kInt64, {3}}), "[0 1 2]");
}

TEST(Reference, GathersAndScatters) {
  const Tensor x = I({2, 2, 2, 1}, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_EQ(Eval(TFN_OP_GATHER, {x, I({2, 1, 1}, {1, 0})}, {},
                 {kInt32, {2, 2, 1, 1}}),
            "[2 4 5 7]");
  Tensor grid = I({1, 1, 2, 3, 1}, {1, 2, 3, 4, 5, 6});
  const Tensor twice = I({1, 2, 2}, {1, 0, 1, 0});
  const Tensor updates = I({1, 1, 2, 1}, {10, 20});
  EXPECT_EQ(Eval(TFN_OP_SCATTER, {grid, twice, updates}, {0}),
            "[1 2 3 20 5 6]");
  EXPECT_EQ(Eval(TFN_OP_SCATTER, {grid, twice, updates}, {TFN_OP_ADD}),
            "[1 2 3 34 5 6]");
  EXPECT_EQ(Into(grid, TFN_OP_SCATTER,
                 {grid, I({1, 2, 2}, {0, 0, 0, 7}), updates}, {0})
                .message(),
            "index 7 is out of range [0, 3)");
  EXPECT_EQ(IntAt(grid, 0), 1);
  ASSERT_TRUE(
      Into(grid, TFN_OP_SCATTER, {grid, twice, updates}, {TFN_OP_MUL}).ok());
  EXPECT_EQ(IntAt(grid, 3), 800);
}

// The known answers that come with the Random123 library.
TEST(Reference, GivesPublishedPhiloxBits) {
  const auto bits = [](DimsView key, DimsView counter, int64_t count) {
    Tensor out = Tensor::Zeros(kUInt32, {count}).value();
    EXPECT_TRUE(
        Into(out, TFN_OP_RANDOM_BITS, {Of(kUInt32, key), Of(kUInt32, counter)})
            .ok());
    return IntsOf(out);
  };
  EXPECT_EQ(bits({0, 0}, {0, 0, 0, 0}, 4),
            (Dims{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(bits({-1, -1}, {-1, -1, -1, -1}, 4),
            (Dims{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(bits({0xa4093822, 0x299f31d0},
                 {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 4),
            (Dims{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
  EXPECT_EQ(bits({0, 0}, {-1, -1, -1, -1}, 5)[4], 0x6627e8d5);  // A carry.
}

TEST(Reference, MultipliesMatrices) {
  const Tensor a = F({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(Eval(TFN_OP_MATMUL, {a, a}, {0, 1}, {kFloat32, {2, 2}}),
            "[14 32 32 77]");
  EXPECT_EQ(
      Eval(TFN_OP_MATMUL, {a, F({2, 1}, {1, 10})}, {1, 0}, {kFloat32, {3, 1}}),
      "[41 52 63]");
  EXPECT_EQ(
      Eval(TFN_OP_MATMUL, {I({2, 1, 1, 1}, {2, 3}), I({1, 2, 1, 1}, {5, 7})},
           {0, 0}, {kInt32, {2, 2, 1, 1}}),
      "[10 14 15 21]");
  EXPECT_EQ(Eval(TFN_OP_MATMUL, {I({1, 0}, {}), I({0, 2}, {})}, {0, 0},
                 {kInt32, {1, 2}}),
            "[0 0]");
}

TEST(Reference, Convolves) {
  const Tensor x = F({1, 3, 3, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  const Tensor w = F({2, 2, 1, 1}, {1, 2, 3, 4});
  const Tensor dy = F({1, 2, 2, 1}, {1, 10, 100, 1000});
  const Dims strided = {2, 2, 2, 2, 1, 1, 1, 0, 0, 1, 1};
  EXPECT_EQ(Eval(TFN_OP_CONV, {x, w}, strided, TypeOf(dy)), "[11 9 67 33]");
  EXPECT_EQ(Eval(TFN_OP_CONV_INPUT_GRAD, {dy, w}, strided, TypeOf(x)),
            "[3 4 30 100 200 1000 300 400 3000]");
  EXPECT_EQ(Eval(TFN_OP_CONV_FILTER_GRAD, {x, dy}, strided, TypeOf(w)),
            "[6400 500 9731 802]");
  EXPECT_EQ(Eval(TFN_OP_CONV, {x, w}, {2, 2, 1, 1, 2, 2, 0, 0, 0, 0, 1},
                 {kFloat32, {1, 1, 1, 1}}),
            "[64]");
  EXPECT_EQ(
      Eval(TFN_OP_CONV,
           {F({1, 1, 1, 4}, {1, 10, 100, 1000}), F({1, 1, 2, 2}, {1, 2, 3, 4})},
           {1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 2}, {kFloat32, {1, 1, 1, 2}}),
      "[31 4200]");
}

TEST(Reference, PoolsIgnorePadding) {
  const Tensor x = F({1, 1, 3, 1}, {-4, -2, -2});
  const Tensor dy = F({1, 1, 3, 1}, {2, 20, 200});
  const Dims window = {1, 2, 1, 1, 1, 1, 0, 0, 1, 0, 1};
  EXPECT_EQ(Eval(TFN_OP_MAX_POOL, {x}, window), "[-4 -2 -2]");
  EXPECT_EQ(Eval(TFN_OP_MAX_POOL, {F({1, 1, 3, 1}, {1, kNaN, 2})}, window),
            "[1 nan nan]");
  EXPECT_EQ(Eval(TFN_OP_MAX_POOL_GRAD, {x, dy}, window), "[2 220 0]");
  EXPECT_EQ(Eval(TFN_OP_AVG_POOL, {x}, window), "[-4 -3 -2]");
  EXPECT_EQ(Eval(TFN_OP_AVG_POOL_GRAD, {dy}, window), "[12 110 100]");
}

TEST(Reference, APoolsWorkIsBoundedByItsImage) {
  constexpr int64_t kHalf = 1 << 23;
  const Tensor x = F({1, 2, 2, 1}, {1, 2, 3, 6});
  const Dims window = {2 * kHalf + 1, 2 * kHalf + 1, 1,     1,     1, 1,
                       kHalf,         kHalf,         kHalf, kHalf, 1};
  EXPECT_EQ(Eval(TFN_OP_MAX_POOL, {x}, window), "[6 6 6 6]");
  EXPECT_EQ(Eval(TFN_OP_MAX_POOL_GRAD, {x, x}, window), "[0 0 0 12]");
  EXPECT_EQ(Eval(TFN_OP_AVG_POOL, {x}, window), "[3 3 3 3]");
  EXPECT_EQ(Eval(TFN_OP_AVG_POOL_GRAD, {x}, window), "[3 3 3 3]");
}

TEST(Reference, ListsAreValues) {
  const Tensor list = TensorList::OfRows(I({4, 5}));
  const auto number = [](int32_t n) { return Tensor::Scalar(n); };
  EXPECT_EQ(Eval(TFN_OP_LIST_SET, {list, number(1), number(9)}), "[4 9]");
  EXPECT_EQ(Eval(TFN_OP_LIST_RESIZE, {list, number(3)}), "[4 5 0]");
  EXPECT_EQ(Eval(TFN_OP_LIST_GET, {list, number(1)}, {}, {kInt32}), "[5]");
  EXPECT_EQ(Eval(TFN_OP_LIST_LENGTH, {list}, {}, {kInt32}), "[2]");
  EXPECT_EQ(Eval(TFN_OP_LIST_NEW, {number(2)}, {}, TypeOf(list)), "[0 0]");
  EXPECT_EQ(Eval(TFN_OP_LIST_NEW, {number(-1)}, {}, TypeOf(list)),
            "a list cannot have length -1");
  EXPECT_EQ(Eval(TFN_OP_LIST_GET, {list, number(2)}, {}, {kInt32}),
            "index 2 is out of range for a list of length 2");
}

TEST(Reference, MovesJoinsAndComparesStrings) {
  const Tensor x = Strings({"a", "bc"});
  EXPECT_EQ(Eval(TFN_OP_ADD, {x, Strings({"!"})}), R"(["a!" "bc!"])");
  EXPECT_EQ(Eval(TFN_OP_EQ, {x, Strings({"bc"})}, {}, {kBool, {2}}), "[0 1]");
  EXPECT_EQ(Eval(TFN_OP_STRIDED, {x}, {1, -1}), R"(["bc" "a"])");
  EXPECT_EQ(Eval(TFN_OP_LIST_GET, {TensorList::OfRows(x), Tensor::Scalar(1)},
                 {}, {kString}),
            R"(["bc"])");
  EXPECT_EQ(Eval(TFN_OP_MUL, {x, x}),
            "strings can only be joined or tested for equality");
}

}  // namespace
}  // namespace tfn

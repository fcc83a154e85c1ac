#include <complex>
#include <string>
#include <vector>

#include "frontends/cpp/bridge.h"
#include "frontends/cpp/test_util.h"

#define GIVES(expected, name, ...) \
  EXPECT_EQ(Text(tf::name(__VA_ARGS__)), expected)

namespace {

using testing::ElementsAre;
using tf::constant;
using tf::none;
using tf::Tensor;

TEST(TensorTest, ConstantsTakeTheDTypeOfTheirValues) {
  EXPECT_EQ(constant(1).dtype(), tf::int32);
  EXPECT_EQ(constant(1.0).dtype(), tf::float64);
  EXPECT_EQ(constant(uint8_t{7}).item<uint8_t>(), 7);
  EXPECT_EQ(constant("text").item<std::string>(), "text");
  EXPECT_EQ(constant({{1.f, 2.f, 3.f}, {4.f, 5.f, 6.f}}).shape(),
            (tf::Shape{2, 3}));
  EXPECT_EQ(Text(constant(std::vector{1, 2}, {2, 1})), "[[1] [2]]");
  EXPECT_THAT(constant(std::vector{true, false}).to_vector<bool>(),
              ElementsAre(true, false));
  EXPECT_EQ(constant(std::vector<float>()).shape(), tf::Shape{0});
}

TEST(TensorTest, HoldsComplexNumbers) {
  using Complex = std::complex<float>;
  const Tensor z = constant({Complex(3, 4), Complex(0, 1)});
  EXPECT_EQ(z.dtype(), tf::complex64);
  EXPECT_THAT((z * std::complex<double>(0, 1) + 1).to_vector<Complex>(),
              ElementsAre(Complex(-3, 3), Complex(0, 0)));
  EXPECT_EQ(Text(tf::abs(z)), "[5 1]");
  EXPECT_EQ(Text(tf::complex(1, 2.5)), "1+2.5j");
  EXPECT_EQ(Text(tf::stack({z[1], Complex(2, 0), 0.5})), "[0+1j 2+0j 0.5+0j]");
  EXPECT_EQ(tf::conj(constant(std::complex<double>(0, 1))).dtype(),
            tf::complex128);
  EXPECT_TRUE(bool(z[1]));
  EXPECT_ERROR(constant(1.f) * Complex(0, 1), "complex128");
}

TEST(TensorTest, MisuseIsAnError) {
  const Tensor x = constant({1.f, 2.f});
  EXPECT_ERROR(constant({{1, 2}, {3}}), "have 2 and 1 values");
  EXPECT_ERROR(constant(std::vector{1, 2}, {3}), "2 values cannot have");
  EXPECT_ERROR(x.item<float>(), "has 2 elements, not 1");
  EXPECT_ERROR(x.to_vector<int>(), "cannot be read as int32");
  EXPECT_ERROR((void)bool(x), "one number or bool");
  EXPECT_ERROR(x.shape()[1], "axis");
  EXPECT_ERROR(Tensor().dtype(), "null");
  EXPECT_ERROR(x + Tensor(), THIS_LINE + ": a tensor is null");
  EXPECT_ERROR(constant(1) + 0.5, THIS_LINE);
  EXPECT_ERROR(tf::matmul(x, x), THIS_LINE + ": ");
  EXPECT_ERROR(x[2], THIS_LINE);
  EXPECT_ERROR(tf::zeros(tf::Shape{tf::unknown}), "not fully known");
}

TEST(TensorTest, OperatorsMeanWhatTheyDoInPython) {
  const Tensor i = constant({-3, 4});
  EXPECT_EQ(Text(1 - i * 2 + -i), "[10 -11]");
  EXPECT_EQ(Text(i / 2), "[-1.5 2]");
  EXPECT_EQ(Text(i % 2), "[1 0]");
  EXPECT_EQ(Text((i & 6) | (~i ^ 1)), "[7 -2]");
  EXPECT_EQ(
      Text(tf::cast(tf::stack({i < 4, i <= 4, i > 4, i >= 4, i == 4, i != 4,
                               ~(i < 0) & (i > 0), (i < 0) | (i > 0)}),
                    tf::int32)),
      "[[1 0] [1 1] [0 0] ... [1 0] [0 1] [1 1]]");
  Tensor x = constant(3.0);
  const Tensor before = x;
  x *= 0.1;
  EXPECT_EQ(x.item<double>(), 3.0 * 0.1);
  EXPECT_TRUE(before == 3);
}

TEST(TensorTest, Indexing) {
  const Tensor x = tf::reshape(tf::range(6), {2, 3});
  EXPECT_EQ(Text(x[0]), "[0 1 2]");
  EXPECT_EQ(Text(x[constant(-1)][1]), "4");
  EXPECT_EQ(Text(x[{tf::all, tf::Slice(none, none, -2)}]), "[[2 0] [5 3]]");
  EXPECT_EQ(Text(x[{tf::ellipsis, 1, tf::newaxis}]), "[[1] [4]]");
  EXPECT_EQ(Text(x[tf::Slice(constant(1))]), "[[3 4 5]]");
  EXPECT_EQ(Text(x[x > 3]), "[4 5]");
}

std::string Text(const std::vector<Tensor>& parts) {
  std::string text;
  for (const Tensor& part : parts) text += ::Text(part);
  return text;
}
using ::Text;

// Checks a function against the Builder of its name.
#define SAME(name, ...) \
  EXPECT_EQ(Text(tf::name(__VA_ARGS__)), Text(Builder(#name, {__VA_ARGS__})))

Tensor Builder(std::string_view name, const std::vector<Tensor>& inputs) {
  std::vector<tfn::BuilderArg> arguments;
  for (const tfn::Value& value : tf::internal::ToCore(inputs)) {
    arguments.emplace_back(value);
  }
  return tf::internal::Bridge::Wrap(
      tfn::FindBuilder(name)->Call(absl::MakeSpan(arguments)));
}

TEST(OpsTest, TakeTheirArgumentsInOrder) {
  const Tensor x = constant({-0.5f, 0.25f, 2.5f, 7.f, 1 / 0.f});
  const Tensor y = constant({0.f, 0.25f, -3.f, 2.f, 1.f});
  const Tensor i = constant({12, 5});
  const Tensor j = constant({1, 3});
  const Tensor p = constant({true, true, false});
  const Tensor q = constant({true, false, false});
  const Tensor m = constant({{1.f, 2.f}, {4.f, 3.f}});
  const Tensor image = tf::reshape(m, {1, 2, 2, 1});
  const Tensor rows = constant(std::vector{1, 1}, {2, 1});
  // clang-format off
  SAME(abs, x); SAME(acos, x); SAME(acosh, x); SAME(asin, x); SAME(asinh, x);
  SAME(atan, x); SAME(atanh, x); SAME(ceil, x); SAME(cos, x); SAME(cosh, x);
  SAME(erf, x); SAME(erfc, x); SAME(exp, x); SAME(expm1, x); SAME(floor, x);
  SAME(invert, i); SAME(is_finite, x); SAME(is_inf, x); SAME(is_nan, x);
  SAME(log, x); SAME(log1p, x); SAME(logical_not, p); SAME(negative, x);
  SAME(reciprocal, x); SAME(rint, x); SAME(round, x); SAME(rsqrt, x);
  SAME(sigmoid, x); SAME(sign, x); SAME(sin, x); SAME(sinh, x);
  SAME(softplus, x); SAME(sqrt, x); SAME(square, x); SAME(tan, x);
  SAME(tanh, x); SAME(elu, x); SAME(relu, x); SAME(relu6, x); SAME(selu, x);
  SAME(softsign, x); SAME(identity, x); SAME(stop_gradient, x); SAME(rank, x);
  SAME(add, x, y); SAME(atan2, x, y); SAME(bitwise_and, i, j);
  SAME(bitwise_or, i, j); SAME(bitwise_xor, i, j); SAME(divide, x, y);
  SAME(divide_no_nan, x, y); SAME(equal, x, y); SAME(floordiv, x, y);
  SAME(floormod, x, y); SAME(greater, x, y); SAME(greater_equal, x, y);
  SAME(left_shift, i, j); SAME(less, x, y); SAME(less_equal, x, y);
  SAME(logical_and, p, q); SAME(logical_or, p, q); SAME(logical_xor, p, q);
  SAME(maximum, x, y); SAME(minimum, x, y); SAME(multiply, x, y);
  SAME(multiply_no_nan, x, y); SAME(not_equal, x, y); SAME(pow, x, y);
  SAME(right_shift, i, j); SAME(squared_difference, x, y);
  SAME(subtract, x, y); SAME(xlogy, x, y); SAME(log_sigmoid, x);
  SAME(sigmoid_cross_entropy_with_logits, y, x);
  SAME(sparse_softmax_cross_entropy_with_logits, constant({1, 0}), m);
  // clang-format on

  EXPECT_EQ(tf::cast(0.1, tf::float64).item<double>(), 0.1);
  GIVES("[[1 2] [4 3]]", cast, m, tf::int8);
  GIVES("[13 8]", add_n, {i, j});
  GIVES("[[2 2] [3 3]]", clip_by_value, m, 2, 3);
  EXPECT_EQ(Text(tf::where(q, 1, 2.5)), "[1 2.5 2.5]");
  GIVES("10", reduce_sum, m);
  GIVES("[[1.5] [3.5]]", reduce_mean, m, 1, true);
  GIVES("24", reduce_prod, m, {0, 1});
  GIVES("[4 3]", reduce_max, m, 0);
  GIVES("[[1 2] [4 3]]", reduce_min, m, {});
  GIVES(Text(constant(false)), reduce_all, p);
  GIVES(Text(constant(true)), reduce_any, p);
  GIVES("[1 0]", argmax, m, 1);
  GIVES("[0 0]", argmin, m);
  GIVES("[0 12]", cumsum, i, 0, true);
  GIVES("[60 5]", cumprod, i, 0, false, true);
  GIVES("[[5 10] [10 25]]", matmul, m, m, false, true);

  GIVES("[12 5]", ensure_shape, i, {tf::unknown});
  GIVES("[2 2]", shape, m);
  GIVES("4", size, m);
  GIVES("[7 7]", fill, {2}, 7);
  GIVES("[[0] [0]]", zeros, {2, 1});
  GIVES("[1 1]", ones, i.shape(), tf::int8);
  GIVES("[0 0]", zeros_like, i);
  GIVES("[1 1 1]", ones_like, p, tf::float32);
  GIVES("[1 1.5]", range, 1, 2, 0.5);
  GIVES("[[0 1] [0 0]]", one_hot, j, 2);
  GIVES("[1 2 4 3]", reshape, m, {-1});
  GIVES("[[12] [5]]", expand_dims, i, 1);
  GIVES("[[1 2] [4 3]]", squeeze, image);
  GIVES("[[1 4] [2 3]]", transpose, m);
  GIVES("[[1 3] [1 3]]", broadcast_to, j, {2, 2});
  GIVES("[1 3 1 3]", tile, j, {2});
  GIVES("[3 1]", reverse, j, {0});
  GIVES("[9 1 3]", pad, j, constant(std::vector{1, 0}, {1, 2}), 9);
  GIVES("[12 5 1 3]", concat, {i, j}, 0);
  GIVES("[4 -1]", stack, {tf::size(m), -1});
  GIVES("[1 4][2 3]", unstack, m, none, 1);
  GIVES("[12][5]", split, i, 2);
  GIVES("[][12 5]", split_sizes, i, {0, 2});
  GIVES("[[4 3]]", slice, m, {1, 0}, {1, -1});
  GIVES("[0 -3]", strided_slice, y, {0}, {4}, {2});
  GIVES("[0.25 2]", gather, y, j);
  GIVES("[5 5]", gather_nd, i, rows);
  GIVES("[0 4]", scatter_nd, rows, j, {2});
  GIVES("[12 3]", tensor_scatter_nd_update, i, rows, constant({3, 3}));
  GIVES("[12 9]", tensor_scatter_nd_add, i, rows, j);
  GIVES("[0 17]", unsorted_segment_sum, i, {1, 1}, 2);
  GIVES("[0 1]", boolean_mask, tf::range(3), p);

  const Tensor edges = constant(std::vector{1, 1}, {1, 2});
  GIVES("[0 0.5 1]", linspace, 0.0, 1, 3);
  GIVES("[[1 0 0] [0 1 0]]", eye, 2, 3);
  GIVES("[[12 5] [12 5]][[1 1] [3 3]]", meshgrid, {i, j});
  GIVES("[[1 0 0] [1 1 1]]", sequence_mask, j, none, tf::int32);
  GIVES("[3 1 3 1]", mirror_pad, j, edges, "REFLECT");
  GIVES("[12 5 5 5]", repeat, i, j);
  GIVES("[[2 1] [3 4]]", roll, m, 1, 1);
  GIVES("[[1 2] [3 4]]", reverse_sequence, m, {1, 2}, 1);
  GIVES("[[0 2] [0 3] [1 0] [4 0]]", space_to_batch, m, {2}, edges);
  GIVES("[[4 2]]", batch_to_space, m, {2}, edges);
  GIVES("[2 4]", gather_nd, m, constant(std::vector{1, 0}, {2, 1}), 1);
  GIVES("[12]", unsorted_segment_max, i, {0, 0}, 1);
  GIVES("[0 12 0 5]", segment_sum, i, j);
  GIVES("[0 12 0 5 0]", bincount, j, i, 5);
  GIVES("[5][12]", dynamic_partition, i, {1, 0}, 2);
  GIVES("[0 12 0 5]", dynamic_stitch, {j}, {i});
  GIVES("[1 0 0 0]", bitcast, 1, tf::uint8);
  GIVES("[12 5]", reduce_logsumexp, tf::cast(i, tf::float32), {});
  GIVES("1.25", reduce_variance, m);
  GIVES("[0.5 0.5]", reduce_std, m, 1);
  GIVES("4", count_nonzero, y);

  const auto [greatest, places] = tf::top_k(y, 2);
  EXPECT_EQ(Text(tf::concat({greatest, tf::cast(places, tf::float32)}, 0)),
            "[2 1 3 4]");
  const auto [distinct, numbers] = tf::unique({7, 5, 7});
  EXPECT_EQ(Text(tf::concat({distinct, numbers}, 0)), "[7 5 0 1 0]");
  GIVES("[[1 2] [3 4]]", sort, m);
  GIVES("[[1 1] [0 0]]", argsort, m, 0, "DESCENDING");
  GIVES("[1 2]", searchsorted, j, j, "right");

  GIVES("[12 5]", matvec, tf::eye(2, none, none, tf::int32), i);
  GIVES("[[1 4] [2 3]]", matrix_transpose, m);
  GIVES("[9 17]", einsum, "ij,ji->i", {m, m});
  GIVES("30", tensordot, m, m, {0, 1}, {0, 1});
  GIVES("[[1 0] [4 3]]", band_part, m, -1, 0);
  GIVES("[[1 0] [0 3]]", diag, j);
  GIVES("[4]", diag_part, m, -1);
  GIVES("4", trace, m);
  GIVES("[3 7]", norm, m, 1, 1);
  GIVES("[0 -1]", l2_normalize, constant({0.f, -4.f}));
  GIVES("[2 1.5]", clip_by_norm, m[1], 2.5);
  GIVES("5", global_norm, {m[1][0], m[1][1]});
  const auto [clipped, norm] = tf::clip_by_global_norm({m}, 2, 4);
  EXPECT_EQ(Text(clipped[0] + norm), "[[4.5 5] [6 5.5]]");

  GIVES("[[1 2] [4 3]]", check_numerics, m, "m");
  GIVES("[3 3]", random_uniform, {2}, 3, 4, tf::int64);
  GIVES("[5]", random_normal, {1}, 5, 0);
  GIVES("5", random_truncated_normal, {}, 5, 0, tf::float64, 1);
  GIVES("[[1 1]]", random_categorical,
        constant({{0.f, 99.f}, {0.f, 0.f}})[tf::Slice(0, 1)], 2);
  GIVES("[[1] [1]]", random_shuffle, rows);
  GIVES("[3 3]", stateless_uniform, {2}, j, 3, 4, tf::int32);
  GIVES("[5]", stateless_normal, {1}, j, 5, 0);
  EXPECT_ERROR(tf::assert_that(false, {"i is", i}), "12 5");
  testing::internal::CaptureStderr();
  tf::print("{} is", i, 0.5);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "{} is [12 5] 0.5\n");
  const tf::Variable v(1.f);
  v.assign(5);
  v.assign_add(3);
  v.assign_sub(1);
  EXPECT_EQ(Text(v.read()), "7");
  const tf::Variable row(constant({1, 2}));
  row.scatter_nd_update(constant({0}), 5);
  row.scatter_nd_add(constant({1}), 5);
  EXPECT_EQ(Text(row.read()), "[5 7]");
  row.assign({tf::Slice(1)}, 9);
  EXPECT_EQ(Text(row.read()), "[5 9]");
  EXPECT_ERROR(v.assign(1e300), "out of range");
  EXPECT_ERROR(row.assign({0}, int64_t{1} << 32), "cannot convert");
  const auto noise = tf::function([] {
    tf::set_random_seed(7);
    return tf::random_uniform({});
  });
  EXPECT_EQ(noise().item<float>(), noise().item<float>());
}

TEST(OpsTest, NetworksTakeTheirArgumentsInOrder) {
  const tf::Tensor m = tf::constant({{1.f, 2.f}, {4.f, 3.f}});
  const tf::Tensor image = tf::reshape(m, {1, 2, 2, 1});
  GIVES("-1", leaky_relu, -2.f, 0.5);
  GIVES("20", gelu, 20.f);
  GIVES("1", silu, 2.f, 0);
  GIVES("[0.5 0.5]", softmax, tf::ones({2}));
  GIVES("[[0 0]]", log_softmax, tf::ones({1, 2}), 0);
  GIVES("[0 0]", softmax_cross_entropy_with_logits, m * 0, m);
  GIVES("[[2 4] [5 5]]", bias_add, m, m[0]);
  GIVES("[[0 1] [3 2]]", batch_normalization, m, 1, 4, none, 2, 0);
  EXPECT_EQ(Text(tf::moments(m, {1}).second), "[0.25 0.25]");
  GIVES("[[[[30]]]]", conv2d, image, tf::reshape(m, {2, 2, 1, 1}), 1, "VALID");
  GIVES("[[[[0 0]] [[1 1]]]]", depthwise_conv2d,
        image[{tf::all, tf::Slice(0, 1), tf::Slice(0, 1)}],
        tf::ones({1, 1, 1, 2}), 1, {0, 0, 1, 0, 0, 0, 0, 0});
  GIVES("[[[[4]]]]", max_pool2d, image, 2, 2, "SAME");
  GIVES("[[[[2.5]]]]", avg_pool2d, image, {2, 2}, 1, "VALID");
  const tf::Tensor row = tf::reshape(m, {1, 4, 1});
  GIVES("[[[3] [7]]]", conv1d, row, tf::ones({2, 1, 1}), 2, "VALID");
  GIVES("[[[[2] [4]] [[8] [6]]]]", conv2d_transpose,
        tf::fill({1, 1, 1, 1}, 2.f), tf::reshape(m, {2, 2, 1, 1}), {1, 2, 2, 1},
        2);
  GIVES("[[[1] [4] [3]]]", max_pool, row, 2, 2, {0, 0, 1, 1, 0, 0});
  GIVES("[[[[[2.5]]]]]", avg_pool, tf::reshape(m, {1, 1, 2, 1, 2}), 2, 2,
        "SAME", "NCDHW");
  GIVES("[[[[1 2 4 3]]]]", space_to_depth, image, 2);
  GIVES("[[[[1 2] [4 3]]]]", depth_to_space, tf::reshape(m, {1, 4, 1, 1}), 2,
        "NCHW");
  GIVES("15", l2_loss, m);
  GIVES("[[2 1.5]]", embedding_lookup, m, {1}, 2.5);
  const tf::Tensor dropped = tf::dropout(tf::ones({200}), 0.8, none, 1);
  EXPECT_EQ(Text(tf::stack({tf::reduce_min(dropped), tf::reduce_max(dropped)})),
            "[0 5]");

  GIVES("[[[[2.5]]]]", resize, image, {1, 1});
  const tf::Tensor boxes =
      tf::constant({{0.f, 0.f, 1.f, 2.f}, {0.f, 0.f, 1.f, 1.5f}});
  GIVES("[[[[2.5] [9]]] [[[2.5] [9]]]]", crop_and_resize, image, boxes, {0, 0},
        {1, 2}, "bilinear", 9);
  GIVES("[1]", non_max_suppression, boxes, m[0], 2);
}

TEST(OpsTest, OneHotHasTheDefaultsOfTensorFlow) {
  EXPECT_EQ(tf::one_hot({1}, 2).dtype(), tf::float32);
  EXPECT_EQ(tf::one_hot({1}, 2, 5).dtype(), tf::int32);
  GIVES("[[0.5 5]]", one_hot, {1}, 2, 5, 0.5);
  GIVES(Text(constant({{false, true}})), one_hot, {1}, 2, true);
  EXPECT_EQ(tf::one_hot(0, 1, 0.1, none, -1, tf::float64).item<double>(), 0.1);
  EXPECT_ERROR(tf::one_hot(0, 1, constant(1), constant(0.f)), "must agree");
  EXPECT_ERROR(tf::one_hot(0, 1, "on"), "needs both");
  EXPECT_ERROR(tf::one_hot(0, 1, 0.5, 0, -1, tf::int32), THIS_LINE);
}

TEST(OpsTest, AssertionsRunOnEachCall) {
  const auto check = tf::function([](const Tensor& x) {
    tf::assert_less(x, 3, "too many");
    tf::assert_near(x, 1, 0, 0.5);
    tf::assert_positive(x);
    return x;
  });
  EXPECT_EQ(check(constant(1.25f)).item<float>(), 1.25f);
  EXPECT_ERROR(check(constant(3.f)),
               "[too many] [Condition x < y did not hold");
  EXPECT_ERROR(check(constant(2.f)), "x ~= y");
  EXPECT_ERROR(tf::assert_equal({1, 2}, 1, {"step", 7}), "[step] [7]");
}

TEST(OpsTest, AMaskSelectsWhatAVariableIsAssigned) {
  const tf::Variable v(constant({1, -2, -3}));
  v.assign({v < 0}, 0);
  EXPECT_EQ(Text(v.read()), "[1 0 0]");
}

}  // namespace

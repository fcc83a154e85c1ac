#include "frontends/cpp/test_wrappers.h"

void CheckNetworkWrappers(std::set<std::string_view>& seen) {
  using tf::none;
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
  CHECK("moments", tf::moments(m, {1}).second, "[0.25 0.25]");
  GIVES("[[[[30]]]]", conv2d, image, tf::reshape(m, {2, 2, 1, 1}), 1, "VALID");
  GIVES("[[[[0 0]] [[1 1]]]]", depthwise_conv2d,
        image[{tf::all, tf::Slice(0, 1), tf::Slice(0, 1)}],
        tf::ones({1, 1, 1, 2}), 1, {0, 0, 1, 0, 0, 0, 0, 0});
  GIVES("[[[[4]]]]", max_pool2d, image, 2, 2, "SAME");
  GIVES("[[[[2.5]]]]", avg_pool2d, image, {2, 2}, 1, "VALID");
}

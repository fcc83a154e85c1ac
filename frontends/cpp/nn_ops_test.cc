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
  CHECK("dropout",
        tf::stack({tf::reduce_min(dropped), tf::reduce_max(dropped)}), "[0 5]");

  GIVES("[[[[2.5]]]]", resize, image, {1, 1});
  const tf::Tensor boxes =
      tf::constant({{0.f, 0.f, 1.f, 2.f}, {0.f, 0.f, 1.f, 1.5f}});
  GIVES("[[[[2.5] [9]]] [[[2.5] [9]]]]", crop_and_resize, image, boxes, {0, 0},
        {1, 2}, "bilinear", 9);
  GIVES("[1]", non_max_suppression, boxes, m[0], 2);
}

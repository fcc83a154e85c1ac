// The functions of tf.nn that pool.

#include <algorithm>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/window.h"

namespace tfn {
namespace {

struct PoolOps {
  std::string_view images, volumes;
};
constexpr PoolOps kMax = {"MaxPool", "MaxPool3D"};
constexpr PoolOps kAverage = {"AvgPool", "AvgPool3D"};

Value ApplyPool(const PoolOps& ops, const Value& x, int64_t rank,
                const WindowArguments& arguments) {
  TFN_RETURN_IF_ERROR(x.status());
  if (rank == kUnknown) rank = std::ssize(arguments.data_format);
  if (rank < 3 || rank > 5) {
    return ValueError(
        "a pool needs an input of rank 3, 4 or 5, or a data_format that tells "
        "the rank, but got the shape ",
        x.shape());
  }
  return SlideWindow(
      x, rank - 2, arguments, [&](const Value& images, NamedAttrs attrs) {
        return Apply(rank == 5 ? ops.volumes : ops.images, {images}, attrs);
      });
}

Value MaxPool(const Value& x, DimsView ksize, DimsView strides,
              WindowPadding padding, std::string_view data_format) {
  return ApplyPool(kMax, x, x.rank(), {ksize, strides, padding, data_format});
}

Value MaxPool2d(const Value& x, DimsView ksize, DimsView strides,
                WindowPadding padding, std::string_view data_format) {
  return ApplyPool(kMax, x, 4, {ksize, strides, padding, data_format});
}

Value AvgPool(const Value& x, DimsView ksize, DimsView strides,
              std::string_view padding, std::string_view data_format) {
  return ApplyPool(kAverage, x, x.rank(),
                   {ksize, strides, {padding}, data_format});
}

Value AvgPool2d(const Value& x, DimsView ksize, DimsView strides,
                std::string_view padding, std::string_view data_format) {
  return ApplyPool(kAverage, x, 4, {ksize, strides, {padding}, data_format});
}

Value MaxPool1d(const Value& x, DimsView ksize, DimsView strides,
                WindowPadding padding, std::string_view data_format) {
  return ApplyPool(kMax, x, 3, {ksize, strides, padding, data_format});
}

Value MaxPool3d(const Value& x, DimsView ksize, DimsView strides,
                std::string_view padding, std::string_view data_format) {
  return ApplyPool(kMax, x, 5, {ksize, strides, {padding}, data_format});
}

Value AvgPool1d(const Value& x, DimsView ksize, DimsView strides,
                std::string_view padding, std::string_view data_format) {
  return ApplyPool(kAverage, x, 3, {ksize, strides, {padding}, data_format});
}

Value AvgPool3d(const Value& x, DimsView ksize, DimsView strides,
                std::string_view padding, std::string_view data_format) {
  return ApplyPool(kAverage, x, 5, {ksize, strides, {padding}, data_format});
}

absl::StatusOr<Values> MaxPoolWithArgmax(const Value& x, DimsView ksize,
                                         DimsView strides,
                                         std::string_view padding,
                                         std::string_view data_format,
                                         DType output_dtype,
                                         bool include_batch_in_index) {
  if (data_format != "NHWC") {
    return ValueError("max_pool_with_argmax: data_format must be NHWC, but is ",
                      data_format);
  }
  TFN_ASSIGN_OR_RETURN(const Dims sizes, ForEachAxis("ksize", ksize, 4, false));
  TFN_ASSIGN_OR_RETURN(const Dims steps,
                       ForEachAxis("strides", strides, 4, false));
  return ApplyN("MaxPoolWithArgmax", {x},
                {{"ksize", sizes},
                 {"strides", steps},
                 {"padding", padding},
                 {"Targmax", output_dtype},
                 {"include_batch_in_index", include_batch_in_index}});
}

// No pooling op has dilations.
Value DilatedPool(std::string_view op, const Value& images, NamedAttrs attrs) {
  const auto attr = [&](std::string_view name) {
    return *std::ranges::find(attrs, name, &NamedAttr::name);
  };
  const Dims sizes = attr("ksize").value.as<Dims>();
  const Dims dilations = attr("dilations").value.as<Dims>();
  Dims pooled;
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    const int64_t size = images.shape().dim(i);
    TFN_RETURN_IF_ERROR(CheckShape({sizes[i], dilations[i]}));
    const int64_t gaps = (sizes[i] - 1) * dilations[i];
    if (size != kUnknown && size < gaps) {
      return InvalidArgument("a window of size ", gaps + 1,
                             " does not fit an axis of size ", size);
    }
    pooled.push_back(size == kUnknown ? kUnknown : size - gaps);
  }
  const auto plain = [&](const Value& phases) {
    return Apply(op, {phases},
                 {attr("ksize"), attr("strides"), attr("padding")});
  };
  return EnsureShape(
      SlideByPhases(images,
                    IntsConstant(DimsView(sizes).subspan(1, sizes.size() - 2)),
                    dilations, {"VALID"}, plain),
      pooled);
}

// One positive number for each spatial axis, or 1 if none are given.
absl::StatusOr<Dims> Steps(std::string_view name, std::optional<DimsView> given,
                           size_t count) {
  if (!given) return Dims(count, 1);
  if (given->size() == count && std::ranges::min(*given) >= 1)
    return Dims(given->begin(), given->end());
  return ValueError("pool: ", name, " must be ", count,
                    " positive numbers, but is ", ListText(*given));
}

Value Pool(const Value& x, DimsView window, std::string_view pooling_type,
           std::optional<DimsView> given_strides, std::string_view padding,
           std::string_view data_format,
           std::optional<DimsView> given_dilations) {
  const int64_t rank = std::ssize(window) + 2;
  if (rank < 3 || rank > 5 ||
      !x.shape().Intersect(PartialShape::OfRank(rank))) {
    return ValueError("pool: window_shape must have a size for each of 1, 2 ",
                      "or 3 spatial axes, but is ", ListText(window),
                      " for an input of shape ", x.shape());
  }
  if (pooling_type != "MAX" && pooling_type != "AVG") {
    return ValueError("pool: pooling_type must be MAX or AVG, but is ",
                      pooling_type);
  }
  const PoolOps& ops = pooling_type == "MAX" ? kMax : kAverage;
  TFN_ASSIGN_OR_RETURN(const Dims strides,
                       Steps("strides", given_strides, window.size()));
  TFN_ASSIGN_OR_RETURN(const Dims dilations,
                       Steps("dilations", given_dilations, window.size()));
  if (!std::ranges::equal(strides, window, std::less_equal())) {
    return ValueError("pool: the strides ", ListText(strides),
                      " must not exceed the window ", ListText(window));
  }
  if (std::ranges::max(dilations) == 1)
    return ApplyPool(ops, x, rank, {window, strides, {padding}, data_format});
  if (padding != "VALID" || std::ranges::max(strides) > 1) {
    return ValueError("pool: dilations need VALID padding and strides of 1, ",
                      "but got ", padding, " and ", ListText(strides));
  }
  return SlideWindow(
      x, rank - 2, {window, strides, {padding}, data_format, dilations},
      [&](const Value& images, NamedAttrs attrs) {
        return DilatedPool(rank == 5 ? ops.volumes : ops.images, images, attrs);
      });
}

const Registration kRegistration([] {
  RegisterApi(
      {.names = "tf.nn.max_pool",
       .parameters = "input, ksize: or_one, strides: or_one, padding: "
                     "padding_counts, data_format=None or '', name=None",
       .doc = "The greatest element of each window, over 1, 2 or 3 spatial "
              "axes.\n\nThe window is given as for `conv2d`.",
       .example = "tf.nn.max_pool(tf.constant([[[1.0], [4.0]]]), 2, 2, "
                  "'VALID') -> [[[4.0]]]"},
      MaxPool);
  RegisterApi({.names = "tf.nn.max_pool2d",
               .parameters = "input, ksize: or_one, strides: or_one, padding: "
                             "padding_counts, data_format='NHWC', name=None",
               .doc = "The greatest element of each window.\n\nThe window is "
                      "given as for `conv2d`.",
               .example = "tf.nn.max_pool2d([[[[1.0], [4.0]]]], [1, 2], 1, "
                          "'VALID') -> [[[[4.0]]]]"},
              MaxPool2d);
  RegisterApi(
      {.names = "tf.nn.avg_pool",
       .parameters = "input, ksize: or_one, strides: or_one, padding, "
                     "data_format=None or '', name=None",
       .doc = "The mean of each window without its padding, over 1, 2 or 3 "
              "spatial axes.\n\nThe window is given as for `conv2d`.",
       .example = "tf.nn.avg_pool(tf.constant([[[1.0], [4.0]]]), 2, 2, "
                  "'VALID') -> [[[2.5]]]"},
      AvgPool);
  RegisterApi({.names = "tf.nn.avg_pool2d",
               .parameters = "input, ksize: or_one, strides: or_one, padding, "
                             "data_format='NHWC', name=None",
               .doc = "The mean of each window, without its padding.\n\nThe "
                      "window is given as for `conv2d`.",
               .example = "tf.nn.avg_pool2d([[[[1.0], [4.0]]]], [1, 2], 1, "
                          "'VALID') -> [[[[2.5]]]]"},
              AvgPool2d);
  RegisterApi(
      {.names = "tf.nn.max_pool1d",
       .parameters = "input, ksize: or_one, strides: or_one, padding: "
                     "padding_counts, data_format='NWC', name=None",
       .doc = "`max_pool` over sequences.",
       .example =
           "tf.nn.max_pool1d([[[1.0], [4.0]]], 2, 2, 'VALID') -> [[[4.0]]]"},
      MaxPool1d);
  RegisterApi({.names = "tf.nn.max_pool3d",
               .parameters = "input, ksize: or_one, strides: or_one, padding, "
                             "data_format='NDHWC', name=None",
               .doc = "`max_pool` over volumes.",
               .example = "tf.nn.max_pool3d([[[[[1.0], [4.0]]]]], 2, 2, "
                          "'SAME') -> [[[[[4.0]]]]]"},
              MaxPool3d);
  RegisterApi(
      {.names = "tf.nn.avg_pool1d",
       .parameters = "input, ksize: or_one, strides: or_one, padding, "
                     "data_format='NWC', name=None",
       .doc = "`avg_pool` over sequences.",
       .example =
           "tf.nn.avg_pool1d([[[1.0], [4.0]]], 2, 2, 'VALID') -> [[[2.5]]]"},
      AvgPool1d);
  RegisterApi({.names = "tf.nn.avg_pool3d",
               .parameters = "input, ksize: or_one, strides: or_one, padding, "
                             "data_format='NDHWC', name=None",
               .doc = "`avg_pool` over volumes.",
               .example = "tf.nn.avg_pool3d([[[[[1.0], [4.0]]]]], 2, 2, "
                          "'SAME') -> [[[[[2.5]]]]]"},
              AvgPool3d);
  RegisterApi({.names = "tf.nn.max_pool_with_argmax",
               .parameters = "input, ksize: or_one, strides: or_one, padding, "
                             "data_format='NHWC', output_dtype=tf.int64, "
                             "include_batch_in_index=False, name=None",
               .doc = "`max_pool2d`, and where each window's first maximum is: "
                      "its index in its flattened image, or with "
                      "`include_batch_in_index` in the flattened batch.",
               .example = "tf.nn.max_pool_with_argmax([[[[1.0], [4.0]]]], 2, "
                          "2, 'SAME').argmax -> [[[[1]]]]",
               .results = "MaxPoolWithArgmax tf::Maxima: output, argmax"},
              MaxPoolWithArgmax);
  RegisterApi(
      {.names = "tf.nn.pool",
       .parameters =
           "input, window_shape, pooling_type, strides=None, padding='VALID', "
           "data_format=None or '', dilations=None, name=None",
       .doc =
           "`max_pool` or `avg_pool`, as `pooling_type` is \"MAX\" or \"AVG\". "
           "The window, strides and dilations have a number for each spatial "
           "axis.\n\nDilations need \"VALID\" padding and strides of 1.",
       .example = "tf.nn.pool([[[1.0], [9.0], [4.0]]], [2], 'MAX', "
                  "dilations=[2]) -> [[[4.0]]]"},
      Pool);
});

}  // namespace
}  // namespace tfn

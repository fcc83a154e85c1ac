// The convolutions that only files hold, each in terms of the others.

#include <string>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/window.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

Value WithSameWindow(C c, std::string_view op, ValueSpan inputs) {
  return Apply(op, inputs,
               {{"strides", c.attr<Dims>("strides")},
                {"padding", c.attr<std::string>("padding")},
                {"data_format", c.attr<std::string>("data_format")},
                {"dilations", c.attr<Dims>("dilations")},
                {"explicit_paddings", c.attr<Dims>("explicit_paddings")}});
}

// Along one to three axes. The filter's depth implies `groups`.
Expansion Convolve(C c) {
  Dims strides = c.attr<Dims>("strides");
  Dims dilations = c.attr<Dims>("dilations");
  const int64_t rank = std::ssize(strides);
  if (dilations.empty()) dilations.assign(rank, 1);
  if (rank < 3 || rank > 5 || std::ssize(dilations) != rank)
    return InvalidArgument("strides and dilations need 3, 4 or 5 numbers each");
  const auto& format = c.attr<std::string>("data_format");
  const bool is_last = format == "CHANNELS_LAST";
  if (!is_last && format != "CHANNELS_FIRST") {
    return InvalidArgument("data_format must be CHANNELS_FIRST or ",
                           "CHANNELS_LAST, but is ", format);
  }

  const bool has_one_batch = c.attr<int64_t>("batch_dims") == 1;
  Value x = c[0];
  Value filter = c[1];
  if (!has_one_batch)
    x = Reshape(x, Concat({IntsConstant({-1}), From(Shape(x), 1 - rank)}, 0));
  std::string padding = c.attr<std::string>("padding");
  if (padding == "EXPLICIT") {
    x = Pad(x, Reshape(IntsConstant(c.attr<Dims>("explicit_paddings")),
                       Dims{rank, 2}));
    padding = "VALID";
  }
  const int64_t height = is_last ? 1 : 2;
  if (rank == 3) {
    x = ExpandDims(x, height);
    filter = ExpandDims(filter, 0);
    for (Dims* steps : {&strides, &dilations})
      steps->insert(steps->begin() + height, 1);
  }
  const std::string axes = rank == 5 ? "DHW" : "HW";
  Value y = Apply(rank == 5 ? "Conv3D" : "Conv2D", {x, filter},
                  {{"strides", strides},
                   {"padding", padding},
                   {"data_format", is_last ? "N" + axes + "C" : "NC" + axes},
                   {"dilations", dilations}});
  if (rank == 3) y = Squeeze(y, {height});
  if (has_one_batch) return y;
  return Reshape(y,
                 Concat({Before(Shape(c[0]), 1 - rank), From(Shape(y), 1)}, 0));
}

const Registration kRegistration([] {
  constexpr std::string_view kOfBoth =
      "input: T, filter: T, out_backprop: T -> output: T";
  RegisterExpansion({.name = "Conv2DBackpropInputV2",
                     .signature = kOfBoth,
                     .attrs = Window::ConvAttrs(4)},
                    [](C c) {
                      return WithSameWindow(c, "Conv2DBackpropInput",
                                            {Shape(c[0]), c[1], c[2]});
                    });
  RegisterExpansion({.name = "Conv2DBackpropFilterV2",
                     .signature = kOfBoth,
                     .attrs = Window::ConvAttrs(4)},
                    [](C c) {
                      return WithSameWindow(c, "Conv2DBackpropFilter",
                                            {c[0], Shape(c[1]), c[2]});
                    });
  RegisterExpansion({.name = "Conv",
                     .signature = "input: T, filter: T -> output: T",
                     .attrs = {{"strides", AttrKind::kInts},
                               {"padding", AttrKind::kString},
                               {"explicit_paddings", Dims()},
                               {"data_format", "CHANNELS_LAST"},
                               {"dilations", Dims()},
                               {"batch_dims", 1},
                               {"groups", 1}}},
                    Convolve);
});

}  // namespace
}  // namespace tfn

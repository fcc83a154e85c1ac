// A batch of convolutions is one larger convolution. Each axis of the product
// belongs to two of the image, the filter and the result, or to all three, so
// the rows join the axis that belongs to just those that have rows:
//
//   Shared     The rows become
//   filter     more images
//   image      more output channels in each group
//   result     more input channels in each group
//   nothing    more groups

#include <optional>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/conv.h"
#include "core/ops/nn/sizes.h"

namespace tfn::conv {
namespace {

class Convolutions {
 public:
  Convolutions(const BatchContext& c, const Family& family, Role wanted)
      : c_(c),
        family_(family),
        wanted_(wanted),
        channels_(c.attr<std::string>("data_format").starts_with("NC")
                      ? 1
                      : family.rank - 1) {
    for (const Role role : {kImage, kFilter, kResult}) {
      if (role != wanted && !c.is_batched(role)) shared_ = role;
    }
    // A depthwise group cannot take more input channels.
    if (family.depthwise && shared_ == kResult) shared_.reset();
    filter_ = RowSizes(kFilter);
    image_ = RowSizes(kImage);
  }

  Value Compute() const {
    return SuitsPatches() ? FiltersFromPatches() : AsOneConvolution();
  }

 private:
  Values RowSizes(Role role) const {
    Values sizes;
    const PartialShape known =
        role == wanted_ ? c_.node().outputs[0].shape : c_.row_shape(role);
    const Value all = role == wanted_ ? WantedSizes() : c_.RowShape(role);
    for (int64_t axis = 0; axis < family_.rank; ++axis) {
      const int64_t size = known.dim(axis);
      sizes.push_back(size == kUnknown ? GetItem(all, IntConstant(axis))
                                       : IntConstant(size));
    }
    return sizes;
  }

  // The sizes of an image may be just a height and a width.
  Value WantedSizes() const {
    Value given = CountsAsInt32(c_.input(wanted_));
    if (wanted_ != kImage || given.shape().num_elements() != 2) return given;
    Values parts = {Before(c_.RowShape(kResult), 1), given};
    parts.insert(channels_ == 1 ? parts.begin() + 1 : parts.end(),
                 Stack({filter_[2]}));
    return Concat(parts, 0);
  }

  const Value& depth() const { return filter_[family_.rank - 2]; }

  RowPlace PlaceIn(Role role) const {
    if (shared_ == kFilter) return {0};
    const int64_t last = family_.rank - 1;
    if (!shared_) {
      if (role != kFilter) return {channels_};
      return {family_.depthwise ? last - 1 : last};
    }
    const Value groups =
        family_.depthwise ? depth() : SizeQuotient(image_[channels_], depth());
    if (role != kFilter) return {channels_, groups};
    if (shared_ == kResult) return {last - 1};
    return family_.depthwise ? RowPlace{last} : RowPlace{last, groups};
  }

  // Of a row of the output, along the axis that holds the rows.
  Value WantedSizeAlong(int64_t axis) const {
    if (wanted_ == kFilter) return filter_[axis];
    if (wanted_ == kImage || axis == 0) return image_[axis];
    return family_.depthwise ? SizeProduct({depth(), filter_.back()})
                             : filter_.back();
  }

  Value AsOneConvolution() const {
    // An image needs a channel, so an empty batch gets a row of zeros.
    const Tensor count = c_.rows().static_value();
    const bool pads = shared_ != kFilter && (!count || IntAt(count, 0) == 0);
    const Value rows = pads ? Maximum(c_.rows(), IntConstant(1)) : c_.rows();

    const RowPlace place = PlaceIn(wanted_);
    const Value size = WantedSizeAlong(place.axis);
    Values inputs;
    for (const Role role : {kImage, kFilter, kResult}) {
      if (role == shared_) {
        inputs.push_back(c_.input(role));
      } else if (role != wanted_) {
        const Value x = c_.Batched(role);
        inputs.push_back(
            RowsIntoAxis(pads ? WithRowsUpTo(x, rows) : x, PlaceIn(role)));
      } else if (role != kResult) {
        Values sizes = role == kImage ? image_ : filter_;
        sizes[place.axis] = SizeProduct({rows, size});
        inputs.push_back(Stack(sizes));
      }
    }
    const Value y =
        RowsOutOfAxis(Apply(c_.op(), inputs, c_.attrs()), place, rows, size);
    return pads ? GetItem(y, {Subscript{.stop = c_.rows()}}) : y;
  }

  Value WithRowsUpTo(const Value& x, const Value& rows) const {
    Dims last(2 * (family_.rank + 1), 0);
    last[1] = 1;
    return Pad(
        x, Constant(TensorOfInts(DType::kInt32, {family_.rank + 1, 2}, last)) *
               (rows - c_.rows()));
  }

  // A filter's gradient for each row is better a product with the patches of
  // the row's images: nothing is transposed, and TensorFlow's CPU kernels,
  // which lack the gradients of groups, can run an export.
  bool SuitsPatches() const {
    const PartialShape& filter = c_.node().outputs[0].shape;
    return wanted_ == kFilter && !shared_ && !family_.depthwise &&
           channels_ != 1 && filter.is_known() &&
           filter.dim(-2) == c_.row_shape(kImage).dim(-1) &&
           (family_.rank == 4 || c_.attr<Dims>("dilations") == Dims(5, 1));
  }

  Value FiltersFromPatches() const {
    const Dims& filter = c_.node().outputs[0].shape.dims();
    const DimsView window = DimsView(filter).first(family_.rank - 2);
    Value images = RowsIntoAxis(c_.input(kImage), {0});
    std::string_view padding = c_.attr<std::string>("padding");
    if (padding == "EXPLICIT") {
      images = Pad(images,
                   Constant(TensorOfInts(DType::kInt32, {4, 2},
                                         c_.attr<Dims>("explicit_paddings"))));
      padding = "VALID";
    }
    std::vector<NamedAttr> attrs = {{"ksizes", Joined({{1}, window, {1}})},
                                    {"strides", c_.attr<Dims>("strides")},
                                    {"padding", padding}};
    if (family_.rank == 4)
      attrs.push_back({"rates", c_.attr<Dims>("dilations")});
    const Value patches = Apply(
        family_.rank == 4 ? "ExtractImagePatches" : "ExtractVolumePatches",
        {images}, attrs);

    const Values sizes = SizesOf(c_.input(kResult));
    const Value pixels =
        SizeProduct(ValueSpan(sizes).subspan(1, family_.rank - 1));
    const auto matrices = [&](const Value& x, int64_t columns) {
      return Reshape(x, Stack({c_.rows(), pixels, IntConstant(columns)}));
    };
    return Reshape(
        Matmul(matrices(patches, NumElements(window) * filter[window.size()]),
               matrices(c_.input(kResult), filter.back()), true),
        c_.WithRows(Stack(filter_)));
  }

  const BatchContext& c_;
  const Family& family_;
  const Role wanted_;
  const int64_t channels_;  // The axis of those in an image and a result.
  std::optional<Role> shared_;
  Values image_, filter_;  // The sizes of a row.
};

}  // namespace

void Batch(BatchContext& c, const Family& family, Role role) {
  if (role != kResult && c.is_batched(role)) return c.RowByRow();
  c.SetOutput(Convolutions(c, family, role).Compute());
}

}  // namespace tfn::conv

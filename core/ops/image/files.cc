// Ops between pixels and the bytes of image files.

#include <algorithm>
#include <string>

#include "core/formats/image/image.h"
#include "core/ops/image/formulas.h"
#include "core/ops/kit/host_op.h"
#include "core/ops/kit/op_kit.h"

namespace tfn::image {
namespace {

// What a decoding op does with the frames of a GIF.
enum class Frames : uint8_t {
  kOnlyOne,
  kAlways,      // Any other image is one frame.
  kIfExpanded,  // As `expand_animations` says.
};

// The attribute, for the ops that have it.
template <typename T>
void ReadIfPresent(const Node& node, std::string_view name, T& value) {
  if (node.op->FindAttr(name) >= 0) value = node.attr<T>(name);
}

absl::StatusOr<ImageDecoding> DecodingOf(const Node& node, Frames frames) {
  ImageDecoding how = {.channels = frames == Frames::kAlways ? 3 : 0,
                       .all_frames = true};
  std::string method;
  ReadIfPresent(node, "channels", how.channels);
  ReadIfPresent(node, "dtype", how.dtype);
  ReadIfPresent(node, "expand_animations", how.all_frames);
  ReadIfPresent(node, "ratio", how.ratio);
  ReadIfPresent(node, "fancy_upscaling", how.fancy_upscaling);
  ReadIfPresent(node, "try_recover_truncated", how.try_recover_truncated);
  ReadIfPresent(node, "acceptable_fraction", how.acceptable_fraction);
  ReadIfPresent(node, "dct_method", method);
  how.accurate_dct = method == "INTEGER_ACCURATE";
  if (!method.empty() && !how.accurate_dct && method != "INTEGER_FAST") {
    return InvalidArgument(
        "dct_method must be INTEGER_FAST or INTEGER_ACCURATE, not ", method);
  }
  if (how.channels < 0)
    return InvalidArgument("channels cannot be ", how.channels);
  return how;
}

absl::Status InferDecode(InferContext& c, Frames frames) {
  TFN_RETURN_IF_ERROR(c.CheckScalar(0));
  TFN_ASSIGN_OR_RETURN(const ImageDecoding how, DecodingOf(c.node(), frames));
  if (frames == Frames::kIfExpanded && how.all_frames) return absl::OkStatus();
  Dims shape(frames == Frames::kAlways ? 4 : 3, kUnknown);
  if (how.channels != 0) shape.back() = how.channels;
  if (c.num_inputs() == 2) {
    if (!c.shape(1).Intersect(Dims{4})) {
      return InvalidArgument("crop_window must be 4 numbers, but has shape ",
                             c.shape(1));
    }
    if (const std::optional<Dims> window = c.PartialInts(1)) {
      for (const int i : {0, 1})
        shape[i] = std::max((*window)[2 + i], kUnknown);
    }
  }
  return c.Output(std::move(shape));
}

// A codec takes about this many of HostOp's steps for a byte of a file.
constexpr int64_t kWorkPerByte = 16;

absl::Status Decode(HostOp& c, Frames frames) {
  TFN_ASSIGN_OR_RETURN(ImageDecoding how, DecodingOf(c.node(), frames));
  if (c.num_inputs() == 2) {
    const Dims window = c.Ints(1);
    how.crop = {window[0], window[1], window[2], window[3]};
  }
  const std::string& bytes = c.scalar<std::string>(0);
  TFN_RETURN_IF_ERROR(c.Step(kWorkPerByte * std::ssize(bytes)));
  TFN_ASSIGN_OR_RETURN(const Tensor image, DecodeImage(bytes, how));
  Dims shape = image.shape();
  if (frames == Frames::kAlways && shape.size() == 3)
    shape.insert(shape.begin(), 1);
  if (frames == Frames::kOnlyOne && shape.size() == 4) {
    if (shape[0] != 1) {
      return InvalidArgument("the file is a GIF of ", shape[0],
                             " frames. Use decode_gif or decode_image.");
    }
    shape.erase(shape.begin());
  }
  return c.Output(
      0, shape == image.shape() ? image : image.View(image.dtype(), shape));
}

void DefineDecode(std::string_view name, std::string_view signature,
                  std::vector<AttrDef> attrs,
                  Frames frames = Frames::kOnlyOne) {
  const DTypeSet dtypes =
      SetOf(DType::kUInt8, DType::kUInt16) |
      (frames == Frames::kIfExpanded ? SetOf(DType::kFloat32) : 0);
  RegisterOp({
      .name = name,
      .signature = signature,
      .types = {{"dtype", dtypes}},
      .attrs = std::move(attrs),
      .infer = [frames](InferContext& c) { return InferDecode(c, frames); },
      .run_on_host =
          HostKernel([frames](HostOp& c) { return Decode(c, frames); }),
      .batch = BatchRowByRow,
  });
}

absl::Status EncodeAsJpeg(HostOp& c) {
  const Tensor& image = c.input(0);
  JpegEncoding how;
  if (c.num_inputs() == 2) {
    how.quality = c.Int(1);
  } else {
    const std::string& format = c.attr<std::string>("format");
    if (!format.empty() &&
        format != (image.shape()[2] == 1 ? "grayscale" : "rgb")) {
      return InvalidArgument(
          "the format `", format, "` does not fit an image of shape ",
          ShapeText(image.shape()), ": grayscale has 1 channel, and rgb has 3");
    }
    const std::string& unit = c.attr<std::string>("density_unit");
    if (unit != "in" && unit != "cm")
      return InvalidArgument("density_unit must be in or cm, not ", unit);
    how = {.quality = c.attr<int64_t>("quality"),
           .progressive = c.attr<bool>("progressive"),
           .optimize_size = c.attr<bool>("optimize_size"),
           .chroma_downsampling = c.attr<bool>("chroma_downsampling"),
           .density_per_cm = unit == "cm",
           .x_density = c.attr<int64_t>("x_density"),
           .y_density = c.attr<int64_t>("y_density"),
           .xmp_metadata = c.attr<std::string>("xmp_metadata")};
  }
  TFN_RETURN_IF_ERROR(c.Step(image.num_elements()));
  TFN_ASSIGN_OR_RETURN(const auto file, c.Allocate<std::string>(0, {}));
  TFN_ASSIGN_OR_RETURN(file[0], EncodeJpeg(image, how));
  return absl::OkStatus();
}

absl::Status InferEncodeAsPng(InferContext& c) {
  const PartialShape& images = c.shape(0);
  if (!images.has_rank()) return absl::OkStatus();
  if (images.rank() < 3)
    return InvalidArgument("an image needs 3 axes, but has shape ", images);
  return c.Output(DimsView(images.dims()).first(images.rank() - 3));
}

absl::Status EncodeAsPng(HostOp& c) {
  const Tensor& images = c.input(0);
  TFN_ASSIGN_OR_RETURN(const auto files,
                       c.Allocate<std::string>(0, c.inferred().shape.dims()));
  TFN_ASSIGN_OR_RETURN(
      Tensor image,
      Tensor::Allocate(images.dtype(), DimsView(images.shape()).last(3)));
  const int64_t size = image.num_elements();
  for (int64_t i = 0; i < std::ssize(files); ++i) {
    TFN_RETURN_IF_ERROR(c.Step(kWorkPerByte * size));
    TFN_RETURN_IF_ERROR(CopyElements(images, i * size, image, 0, size));
    TFN_ASSIGN_OR_RETURN(files[i],
                         EncodePng(image, c.attr<int64_t>("compression")));
  }
  return absl::OkStatus();
}

void DefineOps() {
  const std::vector<AttrDef> jpeg = {{"channels", 0},
                                     {"ratio", 1},
                                     {"fancy_upscaling", true},
                                     {"try_recover_truncated", false},
                                     {"acceptable_fraction", 1.0},
                                     {"dct_method", ""}};
  DefineDecode("DecodeJpeg", "contents: string -> image: uint8", jpeg);
  DefineDecode("DecodeAndCropJpeg",
               "contents: string, crop_window: int32 -> image: uint8", jpeg);
  DefineDecode("DecodePng", "contents: string -> image: dtype",
               {{"channels", 0}, {"dtype", DType::kUInt8}});
  DefineDecode("DecodeBmp", "contents: string -> image: uint8",
               {{"channels", 0}});
  DefineDecode("DecodeGif", "contents: string -> image: uint8", {},
               Frames::kAlways);
  DefineDecode(
      "DecodeImage", "contents: string -> image: dtype",
      {{"channels", 0}, {"dtype", DType::kUInt8}, {"expand_animations", true}},
      Frames::kIfExpanded);
  RegisterOp({
      .name = "ExtractJpegShape",
      .signature = "contents: string -> image_shape: output_type",
      .types = {{"output_type", kIndices}},
      .attrs = {{"output_type", DType::kInt32}},
      .infer = InferRanks({0}, {Dims{3}}),
      .run_on_host = HostKernel([](HostOp& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Dims shape,
                             JpegShape(c.scalar<std::string>(0)));
        return c.OutputInts(0, shape);
      }),
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "EncodeJpeg",
      .signature = "image: uint8 -> contents: string",
      .attrs = {{"format", ""},
                {"quality", 95},
                {"progressive", false},
                {"optimize_size", false},
                {"chroma_downsampling", true},
                {"density_unit", "in"},
                {"x_density", 300},
                {"y_density", 300},
                {"xmp_metadata", ""}},
      .infer = InferRanks({3}, {PartialShape::Scalar()}),
      .run_on_host = HostKernel(EncodeAsJpeg),
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "EncodeJpegVariableQuality",
      .signature = "images: uint8, quality: int32 -> contents: string",
      .infer = InferRanks({3, 0}, {PartialShape::Scalar()}),
      .run_on_host = HostKernel(EncodeAsJpeg),
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "EncodePng",
      .signature = "image: T -> contents: string",
      .types = {{"T", SetOf(DType::kUInt8, DType::kUInt16)}},
      .attrs = {{"compression", -1}},
      .infer = InferEncodeAsPng,
      .run_on_host = HostKernel(EncodeAsPng),
      .batch = BatchLeadingAxes(),
  });
}

Value DecodeAndCropJpeg(const Aux& contents, const Value& window,
                        int64_t channels, int64_t ratio, bool fancy_upscaling,
                        bool try_recover_truncated, double acceptable_fraction,
                        std::string_view dct_method) {
  const bool crops = !window.is_null();
  return Apply(crops ? "DecodeAndCropJpeg" : "DecodeJpeg",
               crops ? Values{contents, window} : Values{contents},
               {{"channels", channels},
                {"ratio", ratio},
                {"fancy_upscaling", fancy_upscaling},
                {"try_recover_truncated", try_recover_truncated},
                {"acceptable_fraction", acceptable_fraction},
                {"dct_method", dct_method}});
}

Value DecodeAnyImage(const Aux& contents, std::optional<int64_t> channels,
                     DType dtype, bool expand_animations) {
  const bool is_direct = IsIn(dtype, SetOf(DType::kUInt8, DType::kFloat32));
  return ConvertDType(Apply("DecodeImage", {contents},
                            {{"channels", channels.value_or(0)},
                             {"dtype", is_direct ? dtype : DType::kUInt16},
                             {"expand_animations", expand_animations}}),
                      dtype);
}

void DefineDecoders() {
  RegisterApi(
      {.names = "tf.io.decode_image tf.image.decode_image",
       .parameters = "contents, channels=None, dtype=tf.uint8, name=None, "
                     "expand_animations=True",
       .doc = "The pixels of a JPEG, PNG, GIF or BMP file, as [height, width, "
              "channels].\n\n`channels` is 1, 3 or 4, or else as in the file. "
              "With `expand_animations` a GIF has its frames along one more "
              "axis, so a trace does not know the rank; without it, the result "
              "is the first frame. A file may unfold to 2**29 elements.",
       .example = "tf.io.decode_image(tf.io.encode_png(tf.ones([1, 1, 1], "
                  "tf.uint8)), 3) -> [[[1, 1, 1]]]"},
      DecodeAnyImage);
  RegisterApi(
      {.names = "tf.io.decode_jpeg tf.image.decode_jpeg",
       .parameters = "contents, channels=0, ratio=1, fancy_upscaling=True, "
                     "try_recover_truncated=False, acceptable_fraction=1, "
                     "dct_method='', name=None",
       .doc = "As `decode_image` for one frame, with options that only a JPEG "
              "file heeds.\n\n`ratio` shrinks it by 1, 2, 4 or 8. `dct_method` "
              "is \"INTEGER_FAST\", the default, or \"INTEGER_ACCURATE\". A "
              "file that is cut short is an error, unless "
              "`try_recover_truncated` is set or it has `acceptable_fraction` "
              "of its rows.",
       .example = "tf.shape(tf.io.decode_jpeg(tf.io.encode_jpeg(tf.zeros([8, "
                  "6, 3], tf.uint8)), ratio=2)) -> [4, 3, 3]"},
      [](const Aux& contents, int64_t channels, int64_t ratio, bool fancy,
         bool recovers, double fraction, std::string_view method) {
        return DecodeAndCropJpeg(contents, {}, channels, ratio, fancy, recovers,
                                 fraction, method);
      });
  RegisterApi(
      {.names = "tf.io.decode_and_crop_jpeg tf.image.decode_and_crop_jpeg",
       .parameters = "contents, crop_window, channels=0, ratio=1, "
                     "fancy_upscaling=True, try_recover_truncated=False, "
                     "acceptable_fraction=1, dct_method='', name=None",
       .doc = "As `decode_jpeg`, but decodes only the window [top, left, "
              "height, width].",
       .example = "tf.shape(tf.io.decode_and_crop_jpeg(tf.io.encode_jpeg(tf."
                  "zeros([8, 6, 3], tf.uint8)), [1, 2, 5, 4])) -> [5, 4, 3]"},
      [](const Aux& contents, const Convertible& window, int64_t channels,
         int64_t ratio, bool fancy, bool recovers, double fraction,
         std::string_view method) {
        return DecodeAndCropJpeg(contents, window.TensorOr(DType::kInt32),
                                 channels, ratio, fancy, recovers, fraction,
                                 method);
      });
  RegisterApi(
      {.names = "tf.io.decode_png tf.image.decode_png",
       .parameters = "contents, channels=0, dtype=tf.uint8, name=None",
       .doc = "As `decode_image` for one frame. `dtype` is uint8 or uint16.",
       .example = "tf.io.decode_png(tf.io.encode_png(tf.ones([1, 1, 1], "
                  "tf.uint8)), dtype=tf.uint16) -> [[[257]]]"},
      [](const Aux& contents, int64_t channels, DType dtype) {
        return Apply("DecodePng", {contents},
                     {{"channels", channels}, {"dtype", dtype}});
      });
  RegisterApi({.names = "tf.io.decode_bmp tf.image.decode_bmp",
               .parameters = "contents, channels=0, name=None",
               .doc = "As `decode_image` for one frame.",
               .example = "tf.io.decode_bmp(tf.io.encode_png(tf.ones([1, 1, "
                          "1], tf.uint8))) -> [[[1]]]"},
              [](const Aux& contents, int64_t channels) {
                return Apply("DecodeBmp", {contents}, {{"channels", channels}});
              });
  RegisterApi(
      {.names = "tf.io.decode_gif tf.image.decode_gif",
       .parameters = "contents, name=None",
       .doc = "All frames of a GIF file, as [frames, height, width, 3]. Any "
              "other image is one frame.",
       .example = "tf.io.decode_gif(tf.io.encode_png(tf.ones([1, 1, 1], "
                  "tf.uint8))) -> [[[[1, 1, 1]]]]"},
      [](const Aux& contents) { return Apply("DecodeGif", {contents}); });
  RegisterApi(
      {.names = "tf.io.extract_jpeg_shape tf.image.extract_jpeg_shape",
       .parameters = "contents, output_type=tf.int32, name=None",
       .doc = "The height, width and channels in the header of a JPEG file.",
       .example = "tf.io.extract_jpeg_shape(tf.io.encode_jpeg(tf.zeros([8, 6, "
                  "3], tf.uint8))) -> [8, 6, 3]"},
      [](const Aux& contents, DType dtype) {
        return Apply("ExtractJpegShape", {contents}, {{"output_type", dtype}});
      });
  RegisterApi({.names = "tf.io.is_jpeg tf.image.is_jpeg",
               .parameters = "contents, name=None",
               .doc = "Whether the bytes start as a JPEG file does.",
               .example = "tf.io.is_jpeg('GIF89a') -> False"},
              [](const Aux& contents) {
                return Equal(
                    Apply("Substr", {contents, IntConstant(0), IntConstant(3)}),
                    Constant(Tensor::Scalar(std::string("\xff\xd8\xff"))));
              });
}

void DefineEncoders() {
  RegisterApi(
      {.names = "tf.io.encode_jpeg tf.image.encode_jpeg",
       .parameters = "image, format='', quality=95, progressive=False, "
                     "optimize_size=False, chroma_downsampling=True, "
                     "density_unit='in', x_density=300, y_density=300, "
                     "xmp_metadata='', name=None",
       .doc = "The JPEG file of a uint8 image with 1 or 3 channels.",
       .example = "tf.io.is_jpeg(tf.io.encode_jpeg([[[7]]])) -> True"},
      [](const Convertible& image, std::string_view format, int64_t quality,
         bool progressive, bool optimize_size, bool chroma_downsampling,
         std::string_view density_unit, int64_t x_density, int64_t y_density,
         std::string_view xmp_metadata) {
        return Apply("EncodeJpeg", {image.TensorOr(DType::kUInt8)},
                     {{"format", format},
                      {"quality", quality},
                      {"progressive", progressive},
                      {"optimize_size", optimize_size},
                      {"chroma_downsampling", chroma_downsampling},
                      {"density_unit", density_unit},
                      {"x_density", x_density},
                      {"y_density", y_density},
                      {"xmp_metadata", xmp_metadata}});
      });
  RegisterApi(
      {.names = "tf.io.encode_png tf.image.encode_png",
       .parameters = "image, compression=-1, name=None",
       .doc = "The PNG file of each uint8 or uint16 image, with 1 to 4 "
              "channels. `compression` is zlib's level.",
       .example = "tf.io.encode_png(tf.zeros([2, 8, 8, 3], tf.uint8)).shape -> "
                  "[2]"},
      [](const Value& image, int64_t compression) -> Value {
        TFN_RETURN_IF_ERROR(CheckImages("encode_png", image));
        return Apply("EncodePng", {image}, {{"compression", compression}});
      });
  RegisterApi(
      {.names = "tf.image.adjust_jpeg_quality",
       .parameters = "image, jpeg_quality, dct_method='', name=None",
       .doc = "An image after a trip through a JPEG file of this quality, from "
              "0 to 100.",
       .example = "tf.image.adjust_jpeg_quality([[[1.0]]], 90) -> [[[1.0]]]"},
      AdjustJpegQuality);
}

const Registration kRegistration([] {
  DefineOps();
  DefineDecoders();
  DefineEncoders();
});

}  // namespace

Value AdjustJpegQuality(const Value& image, const Aux& quality,
                        std::string_view dct_method) {
  const Value file = Apply(
      "EncodeJpegVariableQuality",
      {ConvertDType(image, DType::kUInt8, true), Cast(quality, DType::kInt32)});
  const Value pixels =
      Apply("DecodeJpeg", {file}, {{"dct_method", dct_method}});
  return ConvertDType(EnsureShape(pixels, image.shape()), image.dtype(), true);
}

}  // namespace tfn::image

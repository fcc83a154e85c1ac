// The ops that turn a tensor into the bytes of a TensorProto, and back. They
// are here because only this layer sees Protocol Buffers.

#include <string>

#include "core/ops/kit/host_op.h"
#include "core/ops/kit/op_kit.h"
#include "core/serialize/wire/message.h"
#include "core/serialize/wire/tensor_proto.h"

namespace tfn {
namespace {

absl::Status RunSerializeTensor(HostOp& op) {
  const Tensor& tensor = op.input(0);
  TFN_RETURN_IF_ERROR(op.Reserve(static_cast<int64_t>(tensor.bytes()), 2));
  wire::TensorProto proto;
  if (tensor.dtype() == DType::kString) {
    EncodeTensor(tensor, proto);
  } else {
    // As TensorFlow does here, even for one element, so that hashes agree.
    proto.set_dtype(EncodeDType(tensor.dtype()));
    EncodeShape(tensor.shape(), *proto.mutable_tensor_shape());
    proto.set_tensor_content(std::string_view(
        static_cast<const char*>(tensor.raw()), tensor.bytes()));
  }
  if (proto.ByteSizeLong() > kMaxMessageBytes) {
    return InvalidArgument("a tensor of ", proto.ByteSizeLong(),
                           " bytes passes the limit of 2 GiB for a message");
  }
  TFN_ASSIGN_OR_RETURN(const auto bytes, op.Allocate<std::string>(0, {}));
  bytes[0] = proto.SerializeAsString();
  return absl::OkStatus();
}

absl::Status RunParseTensor(HostOp& op) {
  const std::string& bytes = op.scalar<std::string>(0);
  TFN_RETURN_IF_ERROR(op.Reserve(std::ssize(bytes), 2));
  const LoadLimits limits;
  wire::TensorProto proto;
  const absl::Status parsed = ParseInnerMessage(bytes, limits, proto);
  if (absl::IsDataLoss(parsed) || (parsed.ok() && proto.dtype() == 0)) {
    return InvalidArgument("the string is no serialized tensor");
  }
  TFN_RETURN_IF_ERROR(parsed);
  int64_t allowance = limits.max_expanded_bytes;
  TFN_ASSIGN_OR_RETURN(const Tensor tensor, DecodeTensor(proto, allowance));
  if (tensor.dtype() == op.inferred().dtype) return op.Output(0, tensor);
  return InvalidArgument("the serialized tensor is ", tensor.dtype(),
                         ", but out_type is ", op.inferred().dtype);
}

const Registration kTensorOps([] {
  RegisterApi(
      {.names = "tf.io.serialize_tensor",
       .parameters = "tensor, name=None",
       .doc = "A string that holds the tensor, as TensorFlow's `TensorProto`.",
       .example = "tf.io.parse_tensor(tf.io.serialize_tensor([\"a\"]), "
                  "tf.string) -> [b\"a\"]"},
      RegisterOp({
          .name = "SerializeTensor",
          .signature = "tensor: T -> serialized: string",
          .infer = InferScalars,
          .run_on_host = HostKernel(RunSerializeTensor),
          .batch = BatchRowByRow,
      }));
  RegisterOp({
      .name = "ParseTensor",
      .signature = "serialized: string -> output: out_type",
      .attrs = {{"out_type", AttrKind::kDType}},
      .infer = InferRanks({0}, {PartialShape()}),
      .run_on_host = HostKernel(RunParseTensor),
      .batch = BatchRowByRow,
  });
  RegisterApi(
      {.names = "tf.io.parse_tensor",
       .parameters = "serialized, out_type, name=None",
       .doc = "Undoes `serialize_tensor`. `out_type` must be the tensor's "
              "dtype. In a trace, the result's shape is unknown.",
       .example = "tf.io.parse_tensor(tf.io.serialize_tensor([1, 2]), "
                  "tf.int32) -> [1, 2]"},
      [](const Aux& serialized, DType out_type) {
        return Apply("ParseTensor", {serialized}, {{"out_type", out_type}});
      });
});

}  // namespace
}  // namespace tfn

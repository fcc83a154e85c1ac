#include "core/data/kit.h"

#include "core/tensor/host_memory.h"
#include "core/tensor/memory_limit.h"

namespace tfn::data {

absl::StatusOr<int64_t> CountAt(const HostContext& c, int i,
                                std::string_view name, int64_t least,
                                std::optional<int64_t> special) {
  if (c.input(i).rank() != 0) {
    return InvalidArgument("`", name, "` must be a scalar, but has shape ",
                           ShapeText(c.input(i).shape()));
  }
  TFN_ASSIGN_OR_RETURN(const int64_t count, c.Int(i));
  if (count >= least || count == special) return count;
  return InvalidArgument("`", name, "` must be at least ", least, ", but is ",
                         count);
}

absl::StatusOr<std::vector<Dataset>> DatasetsFrom(const HostContext& c,
                                                  int first) {
  std::vector<Dataset> datasets;
  for (int i = first; i < c.num_inputs(); ++i) {
    TFN_ASSIGN_OR_RETURN(Dataset dataset, Dataset::Of(c.input(i)));
    datasets.push_back(std::move(dataset));
  }
  return datasets;
}

absl::StatusOr<Element> TensorsFrom(const HostContext& c, int first,
                                    int count) {
  Element tensors;
  for (int i = first; i < first + count; ++i) {
    TFN_ASSIGN_OR_RETURN(tensors.emplace_back(), c.OnHost(i));
  }
  return tensors;
}

int64_t Times(int64_t cardinality, int64_t count) {
  if (cardinality == 0 || count == 0) return 0;
  if (cardinality < 0) return cardinality;
  return count > kMaxCount / cardinality ? kUnknownCardinality
                                         : cardinality * count;
}

// The memory limit does not count small tensors by itself.
absl::Status CheckRoomToGrow(size_t size) {
  constexpr size_t kStep = 1 << 16;
  if (size == 0 || size % kStep != 0) return absl::OkStatus();
  return CheckRoomForList(static_cast<int64_t>(size), kLeastTensorBytes);
}

absl::StatusOr<int64_t> RowsOf(const Element& tensors) {
  if (tensors.empty()) return InvalidArgument("there is no tensor to slice");
  for (const Tensor& tensor : tensors) {
    if (tensor.rank() == 0) {
      return InvalidArgument("a tensor to slice needs a first axis, but is ",
                             TensorSpec::Of(tensor).ToString());
    }
    if (tensor.shape()[0] != tensors[0].shape()[0]) {
      return InvalidArgument("the tensors to slice differ in length: ",
                             tensors[0].shape()[0], " and ", tensor.shape()[0]);
    }
  }
  return tensors[0].shape()[0];
}

absl::Status TakeRow(const Element& tensors, int64_t row, bool may_share,
                     Element& out) {
  for (const Tensor& tensor : tensors) {
    const DimsView shape = DimsView(tensor.shape()).subspan(1);
    const size_t bytes = NumElements(shape) * SizeOf(tensor.dtype());
    const size_t offset = row * bytes;
    if (may_share && bytes > kHostAlignment && offset % kHostAlignment == 0 &&
        IsPlain(tensor.dtype())) {
      out.push_back(tensor.HostView(offset, tensor.dtype(), shape));
      continue;
    }
    TFN_ASSIGN_OR_RETURN(
        out.emplace_back(),
        Tensor::Copy(tensor.dtype(), shape,
                     static_cast<const char*>(tensor.raw()) + offset));
  }
  return absl::OkStatus();
}

}  // namespace tfn::data

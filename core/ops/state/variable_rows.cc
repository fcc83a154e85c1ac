#include "core/ops/state/variable_rows.h"

#include "core/ops/array/gather.h"
#include "core/ops/array/scatter.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/forward_context.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"

namespace tfn {
namespace {

absl::Status CheckHeld(const ValueInfo& handle, DType dtype,
                       std::string_view what) {
  if (handle.inner == DType::kInvalid || handle.inner == dtype)
    return absl::OkStatus();
  return TypeError("the variable is ", handle.inner, ", but the ", what,
                   " are ", dtype);
}

// The value of the variable at input 0, which must be of `dtype`.
absl::StatusOr<Term> Read(LowerContext& c, DType dtype) {
  TFN_ASSIGN_OR_RETURN(const Term value, c.ReadVariable(0));
  if (value.dtype() == dtype) return value;
  return TypeError("the variable is ", value.dtype(), ", not ", dtype);
}

template <typename Context>
int64_t BatchDims(const Context& c) {
  return c.template attr<int64_t>("batch_dims");
}

void DefineGathers() {
  constexpr std::string_view kSignature =
      "resource: resource, indices: Tindices -> output: dtype";
  const AttrDef dtype = {"dtype", AttrKind::kDType};
  // It gathers along the first axis after those of the batch.
  RegisterOp({
      .name = "ResourceGather",
      .signature = kSignature,
      .types = {{"Tindices", kIndices}},
      .attrs = {dtype, {"batch_dims", 0}},
      .effect = Effect::kReads,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(CheckHeld(c.input(0), c.output().dtype, "rows"));
        TFN_ASSIGN_OR_RETURN(
            c.output().shape,
            GatheredShape(c.shape(0), c.shape(1), BatchDims(c), BatchDims(c)));
        return absl::OkStatus();
      },
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Term whole, Read(c, c.output_dtype()));
        TFN_ASSIGN_OR_RETURN(
            const Term rows,
            GatherAlong(whole, c.input(1), BatchDims(c), BatchDims(c)));
        return c.Output(rows);
      },
      .gradient =
          [](GradientContext& c) {
            GatherGradient(c, IntConstant(BatchDims(c)));
          },
      .forward =
          [](ForwardContext& c) {
            c.SetTangent(0, Gather(c.tangent(0), c.input(1), BatchDims(c),
                                   BatchDims(c)));
          },
      .batch =
          [](BatchContext& c) {
            if (c.is_batched(0)) return c.RowByRow();
            if (BatchDims(c) != 0 && c.is_batched(1))
              return BatchGather(c, ReadVariable(c.input(0)), BatchDims(c));
            c.SetOutput(0, Apply(c.op(), c.inputs(), c.attrs()),
                        c.is_batched(1));
          },
  });
  RegisterOp({
      .name = "ResourceGatherNd",
      .signature = kSignature,
      .types = {{"Tindices", kIndices}},
      .attrs = {dtype},
      .effect = Effect::kReads,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(CheckHeld(c.input(0), c.output().dtype, "slices"));
        TFN_ASSIGN_OR_RETURN(c.output().shape,
                             SelectedShape(c.shape(0), c.shape(1)));
        return absl::OkStatus();
      },
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Term whole, Read(c, c.output_dtype()));
        TFN_ASSIGN_OR_RETURN(const Term slices, GatherAt(whole, c.input(1)));
        return c.Output(slices);
      },
      .gradient = GatherNdGradient,
      .forward =
          [](ForwardContext& c) {
            c.SetTangent(0, GatherNd(c.tangent(0), c.input(1)));
          },
      .batch =
          [](BatchContext& c) {
            if (c.is_batched(0)) return c.RowByRow();
            c.SetOutput(0, Apply(c.op(), c.inputs(), c.attrs()),
                        c.is_batched(1));
          },
  });
}

absl::Status CheckRows(const PartialShape& whole, const PartialShape& indices,
                       const PartialShape& updates) {
  TFN_ASSIGN_OR_RETURN(const PartialShape rows,
                       GatheredShape(whole, indices, 0, 0));
  if (updates.rank() == 0 || rows.Intersect(updates)) return absl::OkStatus();
  return InvalidArgument("indices of shape ", indices, " into ", whole,
                         " need a scalar or updates of shape ", rows,
                         ", but got ", updates);
}

absl::Status LowerScatter(LowerContext& c, tfn_op combiner, bool by_rows) {
  TFN_ASSIGN_OR_RETURN(const Term old, Read(c, c.info(2).dtype));
  Term indices = c.input(1);
  Term updates = c.input(2);
  TFN_RETURN_IF_ERROR((by_rows ? CheckRows : CheckUpdates)(
      old.shape(), indices.shape(), updates.shape()));
  if (by_rows) {
    const Dims whole = old.shape();
    updates = prim::BroadcastTo(
        updates, Joined({indices.shape(), DimsView(whole).subspan(1)}));
    indices = prim::Reshape(indices, {indices.num_elements(), 1});
  }
  return c.WriteVariable(0, ScatterInto(combiner, old, indices, updates));
}

// The updates of all rows are one list, in the order in which a loop over the
// rows would apply them.
void BatchScatter(BatchContext& c, bool by_rows) {
  if (c.is_batched(0)) return c.RowByRow();
  const Value indices = c.Batched(1);
  if (!by_rows || c.row_rank(2) != 0)
    return c.SetOutputs(c.Reapply({c.input(0), indices, c.Batched(2)}));
  Value updates = c.input(2);
  if (c.is_batched(2)) {
    const Value shape = Shape(Gather(c.input(0), indices, 0));
    updates =
        BroadcastTo(c.Aligned(2, c.row_rank(1) + c.input(0).rank() - 1), shape);
  }
  c.SetOutputs(c.Reapply({c.input(0), indices, updates}));
}

// One op, so that no other thread's write comes between its read and its write.
void DefineScatter(std::string_view name, tfn_op combiner) {
  const bool by_rows = !name.starts_with("ResourceScatterNd");
  RegisterOp({
      .name = name,
      .signature =
          by_rows ? "resource: resource, indices: Tindices, updates: dtype ->"
                  : "ref: resource, indices: Tindices, updates: T ->",
      .types = {{by_rows ? "dtype" : "T", DTypesToCombine(combiner)},
                {"Tindices", kIndices}},
      .effect = Effect::kWrites,
      .infer = [=](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(CheckHeld(c.input(0), c.input(2).dtype, "updates"));
        return (by_rows ? CheckRows : CheckUpdates)(c.shape(0), c.shape(1),
                                                    c.shape(2));
      },
      .lower =
          [=](LowerContext& c) { return LowerScatter(c, combiner, by_rows); },
      .batch = [=](BatchContext& c) { BatchScatter(c, by_rows); },
  });
}

const Registration kRegistration([] {
  DefineGathers();
  DefineScatter("ResourceScatterUpdate", kReplace);
  DefineScatter("ResourceScatterAdd", TFN_OP_ADD);
  DefineScatter("ResourceScatterSub", TFN_OP_SUB);
  DefineScatter("ResourceScatterMul", TFN_OP_MUL);
  DefineScatter("ResourceScatterDiv", TFN_OP_DIV);
  DefineScatter("ResourceScatterMax", TFN_OP_MAX);
  DefineScatter("ResourceScatterMin", TFN_OP_MIN);
  DefineScatter("ResourceScatterNdUpdate", kReplace);
  DefineScatter("ResourceScatterNdAdd", TFN_OP_ADD);
  DefineScatter("ResourceScatterNdSub", TFN_OP_SUB);
  DefineScatter("ResourceScatterNdMax", TFN_OP_MAX);
  DefineScatter("ResourceScatterNdMin", TFN_OP_MIN);
  RegisterBuilder("scatter_variable", ScatterVariable);
  RegisterBuilder("scatter_nd_variable", ScatterNdVariable);
});

}  // namespace

Value ScatterVariable(const Aux& handle, std::string_view how,
                      const Aux& indices, const Value& updates) {
  return Apply(absl::StrCat("ResourceScatter", how),
               {handle, indices, updates});
}

Value ScatterNdVariable(const Aux& handle, std::string_view how,
                        const Aux& indices, const Value& updates) {
  return Apply(absl::StrCat("ResourceScatterNd", how),
               {handle, indices, updates});
}

Value ScatterNdUpdateVariable(const Aux& handle, const Aux& indices,
                              const Value& updates) {
  return Apply("ResourceScatterNdUpdate", {handle, indices, updates});
}

Value ScatterNdAddVariable(const Aux& handle, const Aux& indices,
                           const Value& updates) {
  return Apply("ResourceScatterNdAdd", {handle, indices, updates});
}

}  // namespace tfn

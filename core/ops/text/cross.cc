// Crosses of features: for each row, every way to take one feature from each
// input, joined as text or hashed.

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/ports.h"
#include "core/ops/ragged/ragged.h"
#include "core/ops/text/hashes.h"
#include "core/ops/text/text.h"

namespace tfn::strings {
namespace {

constexpr DTypeSet kFeatures = SetOf(DType::kInt64, DType::kString);
constexpr std::string_view kSeparator = "_X_";

// Which of a node's inputs make up one of the tensors that it crosses.
struct Source {
  char kind;  // 'R' for ragged, 'S' for sparse or 'D' for dense.
  int values;
  int rows = -1;   // The row splits, or the indices.
  int shape = -1;  // If it is sparse.
};

// In the order in which they are crossed.
absl::StatusOr<std::vector<Source>> SourcesOf(const Node& node, int inputs) {
  TFN_ASSIGN_OR_RETURN(std::vector<int> sizes,
                       PortSizes(node.op->inputs, inputs, node));
  const bool has_order = node.op->FindAttr("input_order") >= 0;
  if (!has_order) sizes.insert(sizes.begin(), {0, 0});
  const int ragged = sizes[0];
  const int sparse = sizes[2];
  if (sizes[1] != ragged || sizes[3] != sparse || sizes[4] != sparse)
    return InvalidArgument("each input needs as many parts as the others");
  std::vector<Source> all;
  for (int i = 0; i < ragged; ++i) all.push_back({'R', i, ragged + i});
  for (int i = 2 * ragged; i < 2 * ragged + sparse; ++i)
    all.push_back({'S', sparse + i, i, 2 * sparse + i});
  for (int i = 0; i < sizes[5]; ++i)
    all.push_back({'D', 2 * ragged + 3 * sparse + i});
  if (all.empty()) return InvalidArgument("there is nothing to cross");
  if (!has_order) return all;

  const auto& order = node.attr<std::string>("input_order");
  std::vector<Source> ordered;
  for (const char kind : order) {
    const auto next = std::ranges::find(all, kind, &Source::kind);
    if (next == all.end()) break;
    ordered.push_back(*next);
    all.erase(next);
  }
  if (all.empty() && ordered.size() == order.size()) return ordered;
  return InvalidArgument("`input_order` is ", Excerpt(order), ", for ", ragged,
                         " ragged, ", sparse, " sparse and ", sizes[5],
                         " dense inputs");
}

// Checks the shapes, and gives the number of rows or kUnknown.
absl::StatusOr<int64_t> CountRows(InferContext& c, const Source& source) {
  TFN_ASSIGN_OR_RETURN(
      const PartialShape values,
      c.ShapeOfRank(source.values, source.kind == 'D' ? 2 : 1));
  if (source.kind == 'D') return values.dim(0);
  if (source.kind == 'R') {
    TFN_ASSIGN_OR_RETURN(const PartialShape splits,
                         c.ShapeOfRank(source.rows, 1));
    return splits.dim(0) > 0 ? splits.dim(0) - 1 : kUnknown;
  }
  if (!c.shape(source.rows).Intersect(Dims{values.dim(0), 2}) ||
      !c.shape(source.shape).Intersect(Dims{2})) {
    return InvalidArgument("a sparse input must be a matrix, but its parts ",
                           "have the shapes ", c.shape(source.rows), ", ",
                           values, " and ", c.shape(source.shape));
  }
  const std::optional<Dims> shape = c.Ints(source.shape);
  if (shape) TFN_RETURN_IF_ERROR(CheckShape({shape->front()}));
  return shape ? shape->front() : kUnknown;
}

absl::Status InferCross(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const auto sources, SourcesOf(c.node(), c.num_inputs()));
  int64_t rows = kUnknown;
  for (const Source& source : sources) {
    TFN_ASSIGN_OR_RETURN(const int64_t own, CountRows(c, source));
    TFN_ASSIGN_OR_RETURN(rows, MergeSizes(rows, own, "the numbers of rows"));
  }
  if (c.outputs().size() == 2) {
    c.output(1).shape = Dims{rows == kUnknown ? kUnknown : rows + 1};
    return c.Output(PartialShape::OfRank(1));
  }
  c.output(1).shape = PartialShape::OfRank(1);
  c.output(2).shape = Dims{2};
  if (rows != kUnknown) c.output(2).SetInts({rows, kNoValue});
  return c.Output(Dims{kUnknown, 2});
}

// Where each row of an input starts among its values, and the last ends.
absl::StatusOr<Dims> SplitsOf(HostOp& c, const Source& source) {
  const Tensor& values = c.input(source.values);
  if (source.kind == 'R') {
    Dims splits = c.Ints(source.rows);
    TFN_RETURN_IF_ERROR(CheckRowSplits(splits, values.num_elements()));
    return splits;
  }
  const bool is_dense = source.kind == 'D';
  const int64_t rows = is_dense ? values.shape()[0] : c.Int(source.shape);
  TFN_RETURN_IF_ERROR(c.Reserve(rows + 1, 2 * sizeof(int64_t)));
  Dims splits(rows + 1, is_dense ? values.shape()[1] : 0);
  splits[0] = 0;
  for (int64_t i = 0, last = 0; !is_dense && i < values.num_elements(); ++i) {
    const int64_t row = c.elements<int64_t>(source.rows)[2 * i];
    if (row < last || row >= rows) {
      return InvalidArgument("entry ", i, " of a sparse input is in row ", row,
                             ", but must be in [", last, ", ", rows,
                             "). tf.sparse.reorder puts entries in order.");
    }
    ++splits[(last = row) + 1];
  }
  for (int64_t row = 0; row < rows; ++row) splits[row + 1] += splits[row];
  return splits;
}

class Crosses {
 public:
  static absl::StatusOr<Crosses> Of(HostOp& c) {
    Crosses crosses(c);
    TFN_ASSIGN_OR_RETURN(crosses.sources_, SourcesOf(c.node(), c.num_inputs()));
    for (const Source& source : crosses.sources_) {
      TFN_ASSIGN_OR_RETURN(crosses.splits_.emplace_back(), SplitsOf(c, source));
    }
    TFN_RETURN_IF_ERROR(crosses.OutputLayout());
    return crosses;
  }

  absl::Status OutputJoined(std::string_view separator) {
    std::string digits;
    return OutputEach<std::string>([&](DimsView places, std::string& out) {
      const auto piece = [&](int64_t i) -> std::string_view {
        const Tensor& values = c_.input(sources_[i].values);
        if (values.dtype() == DType::kString)
          return values.elements<std::string>()[places[i]];
        return digits = absl::StrCat(values.elements<int64_t>()[places[i]]);
      };
      return JoinPieces(c_, std::ssize(places), separator, piece, out);
    });
  }

  // Combines `hash(source, place)` of the features, after `seed` if there is
  // one.
  template <typename Hash>
  absl::Status OutputHashed(std::optional<uint64_t> seed, int64_t buckets,
                            const Hash& hash) {
    if (buckets < 0)
      return InvalidArgument("`num_buckets` cannot be ", buckets);
    const uint64_t modulus =
        buckets > 0 ? buckets : std::numeric_limits<int64_t>::max();
    return OutputEach<int64_t>([&](DimsView places, int64_t& out) {
      std::optional<uint64_t> all = seed;
      for (size_t i = 0; i < places.size(); ++i) {
        const uint64_t own = hash(sources_[i], places[i]);
        all = all ? CombineHashes(*all, own) : own;
      }
      out = static_cast<int64_t>(*all % modulus);
      return c_.Step(std::ssize(places));
    });
  }

 private:
  explicit Crosses(HostOp& c) : c_(c) {}

  bool is_ragged() const { return c_.outputs().size() == 2; }

  // Counts the crosses, and sets the outputs that say where they are.
  absl::Status OutputLayout() {
    int64_t widest = 0;
    for (size_t row = 0; row + 1 < splits_[0].size(); ++row) {
      // A double cannot overflow unseen, and is exact for all that could fit.
      double count = 1;
      for (const Dims& splits : splits_) {
        count = std::min(
            count * static_cast<double>(splits[row + 1] - splits[row]), 0x1p50);
      }
      TFN_RETURN_IF_ERROR(
          c_.Reserve(static_cast<int64_t>(count), sizeof(int64_t)));
      widest = std::max(widest, static_cast<int64_t>(count));
      ends_.push_back(ends_.back() + static_cast<int64_t>(count));
    }
    if (is_ragged()) return c_.OutputInts(1, ends_);
    TFN_ASSIGN_OR_RETURN(const auto indices,
                         c_.Allocate<int64_t>(0, {ends_.back(), 2}));
    for (int64_t row = 0; row + 1 < std::ssize(ends_); ++row) {
      for (int64_t at = ends_[row]; at < ends_[row + 1]; ++at) {
        indices[2 * at] = row;
        indices[2 * at + 1] = at - ends_[row];
      }
    }
    return c_.OutputInts(2, {std::ssize(ends_) - 1, widest});
  }

  // Calls `make` with the places of each cross's features. That of the last
  // input changes fastest.
  template <typename T, typename Make>
  absl::Status OutputEach(const Make& make) {
    TFN_ASSIGN_OR_RETURN(const auto out,
                         c_.Allocate<T>(is_ragged() ? 0 : 1, {ends_.back()}));
    Dims places(splits_.size());
    for (size_t row = 0; row + 1 < ends_.size(); ++row) {
      for (size_t i = 0; i < places.size(); ++i) places[i] = splits_[i][row];
      for (int64_t at = ends_[row]; at < ends_[row + 1]; ++at) {
        TFN_RETURN_IF_ERROR(make(places, out[at]));
        for (size_t i = places.size();
             i-- > 0 && ++places[i] == splits_[i][row + 1];) {
          places[i] = splits_[i][row];
        }
      }
    }
    return absl::OkStatus();
  }

  HostOp& c_;
  std::vector<Source> sources_;
  std::vector<Dims> splits_;  // Of each source.
  Dims ends_ = {0};           // The row splits of the result.
};

// SparseCross and RaggedCross, which hash if they are to give integers.
absl::Status RunCross(HostOp& c) {
  TFN_ASSIGN_OR_RETURN(Crosses crosses, Crosses::Of(c));
  const int values = c.outputs().size() == 2 ? 0 : 1;
  if (c.inferred(values).dtype == DType::kString)
    return crosses.OutputJoined(kSeparator);
  return crosses.OutputHashed(
      c.attr<int64_t>("hash_key"), c.attr<int64_t>("num_buckets"),
      [&](const Source& source, int64_t at) -> uint64_t {
        if (c.input(source.values).dtype() == DType::kInt64)
          return c.elements<int64_t>(source.values)[at];
        return FarmHash(c.strings(source.values)[at]);
      });
}

absl::Status RunWithSeparator(HostOp& c) {
  TFN_ASSIGN_OR_RETURN(Crosses crosses, Crosses::Of(c));
  return crosses.OutputJoined(c.scalar<std::string>(c.num_inputs() - 1));
}

absl::Status RunWithSalt(HostOp& c) {
  const int end = c.num_inputs();
  const bool is_strong = c.scalar<bool>(end - 2);
  const DimsView salt = c.elements<int64_t>(end - 1);
  TFN_ASSIGN_OR_RETURN(Crosses crosses, Crosses::Of(c));
  return crosses.OutputHashed(
      std::nullopt, c.Int(end - 3),
      [&](const Source& source, int64_t at) -> uint64_t {
        std::string_view bytes;
        if (c.input(source.values).dtype() == DType::kString) {
          bytes = c.strings(source.values)[at];
        } else {
          const int64_t& number = c.elements<int64_t>(source.values)[at];
          if (source.kind == 'D' && !is_strong) return number;
          // TensorFlow hashes only the low half.
          bytes = {reinterpret_cast<const char*>(&number), sizeof(int32_t)};
        }
        return is_strong ? SipHash(salt, bytes) : FarmHash(bytes);
      });
}

// `last` has the shapes of the inputs that follow the features.
void Define(std::string_view name, std::string_view signature,
            std::vector<AttrDef> attrs, std::vector<PartialShape> last,
            absl::Status (*run)(HostOp&)) {
  attrs.emplace_back("dense_types", AttrKind::kDTypes);
  RegisterOp({
      .name = name,
      .signature = signature,
      .types = {{"ragged_values_types", kFeatures},
                {"ragged_splits_types", kIndices},
                {"sparse_values_types", kFeatures},
                {"sparse_types", kFeatures},
                {"dense_types", kFeatures},
                {"out_values_type", kFeatures},
                {"out_row_splits_type", kIndices},
                {"out_type", kFeatures}},
      .attrs = std::move(attrs),
      .infer = [last = std::move(last)](InferContext& c) -> absl::Status {
        for (int i = c.num_inputs() - static_cast<int>(last.size());
             const PartialShape& wanted : last) {
          if (!c.shape(i).Intersect(wanted)) {
            return InvalidArgument("input ", i, " must have the shape ", wanted,
                                   ", but has ", c.shape(i));
          }
          ++i;
        }
        return InferCross(c);
      },
      .run_on_host = HostKernel(run),
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });
}

// The arguments of a builder, sorted into the lists of an op.
struct Lists {
  enum { kRagged, kSplits, kIndices, kSparse, kShapes, kDense, kCount };

  static absl::StatusOr<Lists> Of(ValueSpan parts, std::string_view kinds) {
    Lists lists;
    for (const char kind : kinds) {
      const int first = kind == 'R' ? kRagged : kind == 'S' ? kIndices : kDense;
      const int count = kind == 'R' ? 2 : kind == 'S' ? 3 : 1;
      if (std::ssize(parts) < count || (first == kDense && kind != 'D'))
        return Mismatch(kinds);
      for (int i = 0; i < count; ++i) {
        Value part = parts[i];
        if (first + i != kSplits && part.dtype() != DType::kString)
          part = Cast(part, DType::kInt64);
        lists.of[first + i].push_back(std::move(part));
      }
      parts.remove_prefix(count);
    }
    if (!parts.empty()) return Mismatch(kinds);
    return lists;
  }
  static absl::Status Mismatch(std::string_view kinds) {
    return ValueError("the parts do not fit the kinds ", Excerpt(kinds));
  }

  Values all() const {
    Values values;
    for (const Values& list : of)
      values.insert(values.end(), list.begin(), list.end());
    return values;
  }
  std::vector<DType> dtypes(int list) const {
    std::vector<DType> result;
    for (const Value& value : of[list]) result.push_back(value.dtype());
    return result;
  }

  std::array<Values, kCount> of;
};

constexpr int64_t kUsualHashKey = 0xdecafcaffe;

absl::StatusOr<Values> SparseCross(AuxSpan parts, std::string_view kinds,
                                   const std::optional<Aux>& separator,
                                   std::optional<int64_t> buckets,
                                   std::optional<int64_t> key) {
  TFN_ASSIGN_OR_RETURN(const Lists lists, Lists::Of(parts, kinds));
  if (!lists.of[Lists::kRagged].empty())
    return TypeError("a sparse cross takes no ragged input");
  Values inputs = lists.all();
  std::vector<NamedAttr> attrs = {
      {"N", std::ssize(lists.of[Lists::kSparse])},
      {"sparse_types", lists.dtypes(Lists::kSparse)},
      {"dense_types", lists.dtypes(Lists::kDense)}};
  if (!buckets) {
    inputs.push_back(separator
                         ? Value(*separator)
                         : Constant(Tensor::Scalar(std::string(kSeparator))));
    return ApplyN("SparseCrossV2", inputs, attrs);
  }
  attrs.insert(attrs.end(), {{"hashed_output", true},
                             {"num_buckets", *buckets},
                             {"hash_key", key.value_or(kUsualHashKey)},
                             {"out_type", DType::kInt64},
                             {"internal_type", DType::kInt64}});
  return ApplyN("SparseCross", inputs, attrs);
}

absl::StatusOr<Values> RaggedCross(AuxSpan parts, std::string_view kinds,
                                   std::optional<int64_t> buckets,
                                   std::optional<int64_t> key) {
  TFN_ASSIGN_OR_RETURN(const Lists lists, Lists::Of(parts, kinds));
  const std::vector<DType> splits = lists.dtypes(Lists::kSplits);
  const bool is_narrow =
      !splits.empty() && std::ranges::count(splits, DType::kInt64) == 0;
  return ApplyN(
      "RaggedCross", lists.all(),
      {{"Nsparse", std::ssize(lists.of[Lists::kSparse])},
       {"input_order", kinds},
       {"hashed_output", buckets.has_value()},
       {"num_buckets", buckets.value_or(0)},
       {"hash_key", key.value_or(kUsualHashKey)},
       {"ragged_values_types", lists.dtypes(Lists::kRagged)},
       {"ragged_splits_types", splits},
       {"sparse_values_types", lists.dtypes(Lists::kSparse)},
       {"dense_types", lists.dtypes(Lists::kDense)},
       {"out_values_type", buckets ? DType::kInt64 : DType::kString},
       {"out_row_splits_type", is_narrow ? DType::kInt32 : DType::kInt64}});
}

const Registration kRegistration([] {
  const AttrDef count = {"N", AttrKind::kInt};
  const AttrDef sparse_types = {"sparse_types", AttrKind::kDTypes};
  const AttrDef hashed = {"hashed_output", AttrKind::kBool};
  const AttrDef buckets = {"num_buckets", AttrKind::kInt};
  const AttrDef key = {"hash_key", AttrKind::kInt};
  const PartialShape scalar = PartialShape::Scalar();
  Define("SparseCross",
         "indices: N*int64, values: *sparse_types, shapes: N*int64, "
         "dense_inputs: *dense_types -> output_indices: int64, output_values: "
         "out_type, output_shape: int64",
         {count,
          sparse_types,
          hashed,
          buckets,
          key,
          {"out_type", AttrKind::kDType},
          {"internal_type", AttrKind::kDType}},
         {}, RunCross);
  Define("SparseCrossV2",
         "indices: N*int64, values: *sparse_types, shapes: N*int64, "
         "dense_inputs: *dense_types, sep: string -> output_indices: int64, "
         "output_values: string, output_shape: int64",
         {count, sparse_types}, {scalar}, RunWithSeparator);
  Define("SparseCrossHashed",
         "indices: N*int64, values: *sparse_types, shapes: N*int64, "
         "dense_inputs: *dense_types, num_buckets: int64, strong_hash: bool, "
         "salt: int64 -> output_indices: int64, output_values: int64, "
         "output_shape: int64",
         {count, sparse_types}, {scalar, scalar, Dims{2}}, RunWithSalt);
  Define("RaggedCross",
         "ragged_values: *ragged_values_types, ragged_row_splits: "
         "*ragged_splits_types, sparse_indices: Nsparse*int64, sparse_values: "
         "*sparse_values_types, sparse_shape: Nsparse*int64, dense_inputs: "
         "*dense_types -> output_values: out_values_type, output_row_splits: "
         "out_row_splits_type",
         {{"Nsparse", AttrKind::kInt},
          {"input_order", AttrKind::kString},
          hashed,
          buckets,
          key,
          {"ragged_values_types", AttrKind::kDTypes},
          {"ragged_splits_types", AttrKind::kDTypes},
          {"sparse_values_types", AttrKind::kDTypes},
          {"out_values_type", AttrKind::kDType},
          {"out_row_splits_type", AttrKind::kDType}},
         {}, RunCross);

  RegisterApi(
      {.names = "tf::ragged_cross",
       .parameters = "parts, kinds, num_buckets=None, hash_key=None",
       .doc = "For each row, every way to take one feature from each of some "
              "matrices: joined by \"_X_\", or hashed if `num_buckets` is "
              "given, which may be 0.\n\n`kinds` has a letter for each matrix, "
              "which says what follows in `parts`: D for a dense one, S for "
              "indices, values and a shape, or R for values and row splits.",
       .results = "values, row_splits"},
      RaggedCross);
  RegisterApi(
      {.names = "tf::sparse_cross",
       .parameters =
           "parts, kinds, separator=None, num_buckets=None, hash_key=None",
       .doc = "As `ragged_cross`, of sparse and dense matrices, in that order. "
              "It gives indices, values and a shape."},
      SparseCross);
});

}  // namespace
}  // namespace tfn::strings

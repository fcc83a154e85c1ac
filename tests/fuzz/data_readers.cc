#include "tests/fuzz/data_readers.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_replace.h"
#include "core/data/builders.h"
#include "core/data/iterator_handle.h"
#include "core/files/little_endian.h"
#include "core/formats/csv_columns.h"
#include "core/formats/image/image.h"
#include "core/formats/lines.h"
#include "core/formats/tf_record.h"
#include "core/formats/wav.h"
#include "core/ops/lookup/table.h"
#include "core/tensor/elements.h"
#include "core/trace/value.h"
#include "tests/fuzz/readers.h"

namespace tfn::fuzz {
namespace {

constexpr DType kFeatureDTypes[] = {DType::kFloat32, DType::kInt64,
                                    DType::kString};

// Removes the first byte, and hands it out in parts.
class Options {
 public:
  explicit Options(std::string_view& input) {
    if (input.empty()) return;
    left_ = static_cast<uint8_t>(input[0]);
    input.remove_prefix(1);
  }

  bool Flag() { return OneOf({false, true}); }
  template <typename T, size_t kCount>
  T OneOf(const T (&choices)[kCount]) {
    return choices[std::exchange(left_, left_ / kCount) % kCount];
  }
  ByteSource Source(std::string_view bytes) {
    using enum Compression;
    return ByteSource::Of(bytes, "input", OneOf({kNone, kGzip, kZlib}));
  }

 private:
  size_t left_ = 0;
};

// Of each record, as far as the lengths lead.
void MendChecksums(std::string& file) {
  const auto mend = [&](size_t start, uint64_t size) {
    if (size > file.size() || start + size + 4 > file.size()) return false;
    std::string sum;
    AppendLittle(RecordChecksum({&file[start], size}), sum);
    file.replace(start + size, 4, sum);
    return true;
  };
  for (size_t at = 0; mend(at, 8);) {
    const auto length = LoadLittle<uint64_t>(&file[at]);
    if (!mend(at + 12, length)) break;
    at += 16 + length;
  }
}

absl::Status CheckQuotedAgain(const CsvRecord& record, CsvDialect dialect) {
  std::string line;
  for (size_t i = 0; i < record.size(); ++i) {
    if (i > 0) line += dialect.delimiter;
    line += '"' + absl::StrReplaceAll(record[i], {{"\"", "\"\""}}) + '"';
  }
  CsvRecord again;
  bool is_same = again.Parse(line, {dialect.delimiter}).ok() &&
                 again.size() == record.size();
  for (size_t i = 0; is_same && i < record.size(); ++i) {
    is_same = again[i] == record[i];
  }
  return is_same ? absl::OkStatus()
                 : absl::InternalError("a record changes when it is quoted");
}

Value Strings(const std::vector<std::string>& texts) {
  return Tensor::Vector<std::string>(texts);
}

// With most kinds of state.
Value Pipeline(int kind) {
  using namespace data;  // NOLINT(google-build-using-namespace)
  const auto n = [](int64_t number) { return Value(Tensor::Scalar(number)); };
  const Value no = Tensor::Scalar(false);
  const Value numbers = RangeDataset(n(0), n(9), n(1));
  const Value words = TensorSliceDataset({Strings({"a", "", "bc", "a"})});
  const Value shuffled = ShuffleDataset(numbers, n(4), n(1), true);
  switch (kind) {
    case 0:
      return BatchDataset(RepeatDataset(shuffled, n(3)), n(2), no);
    case 1:
      return ZipDataset({UniqueDataset(words), CacheDataset(numbers, {}),
                         EnumerateDataset(SkipDataset(numbers, n(1)), n(5))});
    case 2:
      return WindowDataset(ShardDataset(shuffled, n(2), n(1)), n(3), n(1), n(1),
                           no);
    case 3: {
      Trace trace("identity");
      const Value window = trace.AddArgument(Dataset::Spec());
      const Value mixed =
          InterleaveDataset(WindowDataset(numbers, n(3), n(2), n(1), no),
                            trace.Finish({window}).value(), n(2), n(2));
      return PaddedBatchDataset(mixed, n(3), no, {IntsConstant({})}, {n(0)});
    }
    default:
      return UnbatchDataset(
          BatchDataset(SampleFromDatasets({ConcatenateDataset(numbers, numbers),
                                           TakeDataset(numbers, n(3))},
                                          {}, n(1), false, false),
                       n(3), no));
  }
}

absl::Status Advance(data::IteratorHandle& iterator, int count) {
  data::Element element;
  for (int i = 0; i < count; ++i) {
    TFN_RETURN_IF_ERROR(iterator.Next(element).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadLines(std::string_view input) {
  Options options(input);
  TFN_ASSIGN_OR_RETURN(LineReader lines,
                       LineReader::Open(options.Source(input)));
  while (true) {
    const int64_t before = lines.source().offset();
    TFN_ASSIGN_OR_RETURN(const auto line, lines.Next());
    if (!line) return absl::OkStatus();
    Promise(lines.source().offset() > before && !line->ends_with('\r') &&
                line->find('\n') == std::string_view::npos,
            "a line moves on, and has no ending");
  }
}

absl::Status ReadCsv(std::string_view input) {
  Options options(input);
  ByteSource source = options.Source(input);
  const CsvDialect dialect = {options.OneOf({',', '\t'}), !options.Flag()};
  const CsvColumns columns = {
      .defaults = {Tensor::Scalar(1), Tensor::Scalar<std::string>("a"),
                   Tensor::Vector<double>({})},
      .missing = "NA",
      .selected = options.Flag() ? Dims{0, 2, 3} : Dims(),
      .excluded = options.Flag() ? Dims{1, 4} : Dims()};
  TFN_RETURN_IF_ERROR(columns.Check());
  std::vector<Tensor> row;
  for (const Tensor& each : columns.defaults) {
    TFN_ASSIGN_OR_RETURN(row.emplace_back(),
                         Tensor::Allocate(each.dtype(), {}));
  }
  CsvRecord record;
  record.Parse(input, dialect).IgnoreError();
  TFN_ASSIGN_OR_RETURN(CsvReader csv,
                       CsvReader::Open(std::move(source), dialect));
  absl::Status first_error;
  while (true) {
    const int64_t before = csv.offset();
    const absl::StatusOr<bool> found = csv.Next(record);
    first_error.Update(found.status());
    if (found.ok() ? !*found : !absl::IsInvalidArgument(found.status())) break;
    Promise(csv.offset() > before, "a record moves on");
    if (!found.ok()) continue;
    TFN_RETURN_IF_ERROR(CheckQuotedAgain(record, dialect));
    first_error.Update(columns.Store(record, absl::MakeSpan(row), 0));
  }
  return first_error;
}

absl::Status ReadTFRecord(std::string_view input) {
  Options options(input);
  std::string file(input);
  if (options.Flag()) MendChecksums(file);
  ByteSource source = options.Source(file);
  while (true) {
    const int64_t before = source.offset();
    TFN_ASSIGN_OR_RETURN(const auto record, ReadRecord(source));
    if (!record) return absl::OkStatus();
    Promise(source.offset() == before + 16 + std::ssize(*record),
            "a record takes its length and 16 bytes");
  }
}

// The keys are "s", "d" and "r", for a sparse, a dense and a ragged feature.
absl::Status ReadExample(std::string_view input) {
  Options options(input);
  const std::vector<DType> dtypes = {options.OneOf(kFeatureDTypes)};
  const std::vector<DType> splits = {DType::kInt32};
  const bool is_padded = options.Flag();
  const std::vector<std::string> files = FilesOf(input, 1);
  const Value batch =
      options.Flag() ? Value(Tensor::Scalar(files[0])) : Strings(files);
  const Value s = Strings({"s"}), d = Strings({"d"}), r = Strings({"r"});
  const Value fallback = Tensor::Zeros(dtypes[0], is_padded ? Dims{} : Dims{2});
  const std::vector<PartialShape> shapes = {is_padded ? Dims{kUnknown, 2}
                                                      : Dims{2}};
  return ApplyN(
             "ParseSequenceExampleV2",
             {batch, Strings({}), s, d, r, s, d, r,
              Tensor::Vector<bool>({true}), fallback},
             {{"Ncontext_sparse", 1},
              {"context_sparse_types", dtypes},
              {"context_dense_shapes", shapes},
              {"context_ragged_value_types", dtypes},
              {"context_ragged_split_types", splits},
              {"Nfeature_list_sparse", 1},
              {"Nfeature_list_dense", 1},
              {"feature_list_sparse_types", dtypes},
              {"feature_list_dense_types", dtypes},
              {"feature_list_dense_shapes", std::vector<PartialShape>{Dims{2}}},
              {"feature_list_ragged_value_types", dtypes},
              {"feature_list_ragged_split_types", splits}})
      .status();
}

absl::Status ReadRaggedBox(std::string_view input) {
  Options options(input);
  const NamedAttr attrs[] = {
      {"Tvalues", options.OneOf({DType::kInt32, DType::kString})},
      {"ragged_rank", options.OneOf({1, 0, 2})},
      {"Tsplits", options.OneOf({DType::kInt64, DType::kInt32})}};
  const Value box = Tensor::Scalar(std::string(input));
  ApplyN("UnboxRagged", {Apply("Pack", {box, box})}, attrs).IgnoreError();
  TFN_ASSIGN_OR_RETURN(const Values parts, ApplyN("UnboxRagged", {box}, attrs));
  TFN_ASSIGN_OR_RETURN(
      const Values again,
      ApplyN("UnboxRagged", {Apply("BoxRagged", parts)}, attrs));
  for (size_t i = 0; i < parts.size(); ++i) {
    Promise(SameBits(parts[i].tensor(), again[i].tensor()),
            "a ragged tensor is unboxed as it was boxed");
  }
  return absl::OkStatus();
}

absl::Status ReadTensor(std::string_view input) {
  // A message starts with the tag of its dtype, and then that.
  const DType dtype = DTypeFromNumber(input.size() > 1 ? input[1] : 0)
                          .value_or(DType::kFloat32);
  const auto parse = [&](const Value& bytes) {
    return Apply("ParseTensor", {bytes}, {{"out_type", dtype}}).ToHost();
  };
  TFN_ASSIGN_OR_RETURN(const Tensor tensor,
                       parse(Tensor::Scalar(std::string(input))));
  TFN_ASSIGN_OR_RETURN(const Tensor again,
                       parse(Apply("SerializeTensor", {tensor})));
  Promise(SameBits(tensor, again), "a tensor is parsed as it was serialized");
  return absl::OkStatus();
}

absl::Status ReadWav(std::string_view input) {
  ParseWav(input, 3, 5).IgnoreError();
  TFN_ASSIGN_OR_RETURN(const Wav wav, ParseWav(input));
  TFN_ASSIGN_OR_RETURN(const std::string bytes, WavBytes(wav));
  TFN_ASSIGN_OR_RETURN(const Wav again, ParseWav(bytes));
  Promise(again.audio.shape() == wav.audio.shape() &&
              WavBytes(again) == absl::StatusOr<std::string>(bytes),
          "audio is read as it was written");
  return absl::OkStatus();
}

absl::Status ReadImage(std::string_view input) {
  Options options(input);
  using enum DType;
  ImageDecoding how = {.channels = options.OneOf({0, 1, 3, 4}),
                       .dtype = options.OneOf({kUInt8, kUInt16, kFloat32}),
                       .all_frames = options.Flag(),
                       .ratio = options.OneOf({1, 4}),
                       .try_recover_truncated = options.Flag()};
  if (options.Flag()) how.crop = {1, 1, 2, 3};
  JpegShape(input).IgnoreError();
  TFN_ASSIGN_OR_RETURN(const Tensor image, DecodeImage(input, how));
  Promise(image.dtype() == how.dtype &&
              (how.channels == 0 || image.shape().back() == how.channels),
          "an image has the dtype and the channels that were asked for");
  return absl::OkStatus();
}

absl::Status ReadVocabularyFile(std::string_view input) {
  Options options(input);
  const VocabularyFile file = {.path = "input",
                               .key_index = options.OneOf({-2, -1, 0}),
                               .value_index = options.OneOf({-1, -2, 1}),
                               .size = options.OneOf({-1, 2})};
  using enum DType;
  const Table::Type type = {
      .key_dtype = options.OneOf({kString, kInt64}),
      .value_dtype = options.OneOf({kInt64, kString, kFloat32})};
  TFN_ASSIGN_OR_RETURN(
      const Table::Entries entries,
      ReadVocabulary(ByteSource::Of(input, "input"), file, type));
  Promise(entries.keys.shape() == entries.values.shape(),
          "each key has a value");
  return absl::OkStatus();
}

// The input is XORed into a real state, so that seeds outlive its format.
absl::Status ReadIterator(std::string_view input) {
  Options options(input);
  const int kind = options.OneOf({0, 1, 2, 3, 4});
  const Value dataset = Pipeline(kind), like = Pipeline(kind);
  TFN_RETURN_IF_ERROR(dataset.status());
  data::IteratorHandle first(*data::Dataset::Of(dataset.tensor()));
  data::IteratorHandle second(*data::Dataset::Of(like.tensor()));
  TFN_RETURN_IF_ERROR(Advance(first, options.OneOf({0, 1, 2, 3, 5, 8, 30})));
  TFN_ASSIGN_OR_RETURN(StatefulObject::State state, first.SaveState());
  Tensor& saved = state.begin()->second;
  std::string bytes = saved.elements<std::string>()[0];
  bytes.resize(options.Flag() ? input.size() : bytes.size() - sizeof(uint32_t));
  for (size_t i = 0; i < std::min(bytes.size(), input.size()); ++i) {
    bytes[i] ^= input[i];
  }
  AppendLittle(static_cast<uint32_t>(absl::ComputeCrc32c(bytes)), bytes);
  saved = Tensor::Of<std::string>(saved.shape(), {bytes});
  TFN_RETURN_IF_ERROR(second.RestoreState(state));
  // A state may hold an error of any kind for an element.
  Advance(second, 40).IgnoreError();
  return second.SaveState().status();
}

}  // namespace tfn::fuzz

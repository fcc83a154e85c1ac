// Covers the whole package.

#include "core/tensor/tensor.h"

#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/tensor/elements.h"
#include "core/tensor/half.h"
#include "core/tensor/shape.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"
#include "core/tensor/variable.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

using enum DType;

Tensor Ints(DimsView shape, DimsView values) {
  return TensorOfInts(kInt32, shape, values);
}
std::string Stacked(const Tensor& list) {
  return FormatElements(list.object<TensorList>().Stack().value());
}

TEST(Half, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const auto check = [&]<typename T>(T value) {
      value.bits = static_cast<uint16_t>(bits);
      const auto wide = static_cast<float>(value);
      return std::isnan(wide) ? std::isnan(static_cast<float>(T(wide)))
                              : T(wide).bits == bits;
    };
    ASSERT_TRUE(check(Float16()) && check(BFloat16())) << bits;
  }
}

TEST(Half, RoundsToNearestEven) {
  EXPECT_EQ(Float16(1).bits, 0x3c00);
  EXPECT_EQ(Float16(1 + 0x1p-11f).bits, 0x3c00);
  EXPECT_EQ(Float16(1 + 0x3p-11f).bits, 0x3c02);
  EXPECT_EQ(Float16(65519).bits, 0x7bff);
  EXPECT_EQ(Float16(65520).bits, 0x7c00);
  EXPECT_EQ(Float16(0x1p-25f).bits, 0);
  EXPECT_EQ(Float16(-0x3p-25f).bits, 0x8002);
  EXPECT_EQ(BFloat16(1 + 0x1p-8f).bits, 0x3f80);
  EXPECT_EQ(BFloat16(1 + 0x3p-8f).bits, 0x3f82);
}

TEST(DType, HasNamesNumbersAndSizes) {
  EXPECT_EQ(NamesOf(kIndices | kBools), "int32, int64 or bool");
  EXPECT_EQ(DTypeFromNumber(14), kBFloat16);
  EXPECT_EQ(DTypeFromNumber(11), std::nullopt);
  EXPECT_EQ(DTypeFromName("T"), std::nullopt);
  for (DType dtype : AllDTypes()) {
    EXPECT_EQ(DTypeFromName(NameOf(dtype)), dtype);
    EXPECT_TRUE(IsIn(dtype, kAnyDType));
    EXPECT_EQ(
        VisitDType<kData>(
            dtype, [&]<typename T>() { EXPECT_EQ(SizeOf(dtype), sizeof(T)); }),
        IsIn(dtype, kData));
  }
}

TEST(Shape, RefusesWhatCannotExist) {
  EXPECT_TRUE(CheckShape({0, 5}).ok());
  EXPECT_EQ(CheckShape({2, -1}).message(), "shape [2, -1] has a negative size");
  EXPECT_FALSE(CheckShape({0, int64_t{1} << 40, int64_t{1} << 40}).ok());
  EXPECT_FALSE(CheckShape(Dims(kMaxRank + 1, 1)).ok());
  EXPECT_EQ(NormalizeAxis(-1, 3).value(), 2);
  EXPECT_FALSE(NormalizeAxis(3, 3).ok());
  EXPECT_EQ(StridesOf({2, 3, 4}), (Dims{12, 4, 1}));
}

TEST(Shape, CombinesPartialShapes) {
  const auto rows = PartialShape::Of({2, kUnknown});
  const auto columns = PartialShape::Of({kUnknown, 3});
  EXPECT_EQ(rows.Intersect(columns), PartialShape::Of({2, 3}));
  EXPECT_EQ(rows.Intersect(PartialShape::Of({3, 3})), std::nullopt);
  EXPECT_EQ(rows.Union(columns).ToString(), "[None, None]");
  EXPECT_FALSE(rows.Union(PartialShape::Scalar()).has_rank());
  EXPECT_TRUE(rows.Covers(PartialShape::Of({2, 9})));
  EXPECT_FALSE(rows.Covers(columns));
  EXPECT_EQ(Broadcast(PartialShape::Of({kUnknown, 1, kUnknown}),
                      PartialShape::Of({1, 0, 4}))
                ->ToString(),
            "[None, 0, 4]");
  EXPECT_FALSE(Broadcast(rows, PartialShape::Of({3, 1})).ok());
}

TEST(Status, PrefixKeepsTheCodeAndTheMistake) {
  const absl::Status status = Prefixed("add", TypeError("no ", 3));
  EXPECT_EQ(status.message(), "add: no 3");
  EXPECT_TRUE(absl::IsInvalidArgument(status));
  EXPECT_EQ(MistakeOf(status), Mistake::kType);
}

TEST(Tensor, IsAlignedAtEverySize) {
  for (int64_t size : {0, 1, 1000, 5000, 1 << 20}) {
    const Tensor tensor = Tensor::Zeros(kUInt8, {size}).value();
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.raw()) % 64, 0);
    EXPECT_EQ(tensor.bytes(), size);
  }
  EXPECT_FALSE(Tensor::Allocate(kResource, {}).ok());
}

TEST(Tensor, IsReclaimedOnlyByItsSoleOwner) {
  Tensor tensor = Ints({2}, {1, 2});
  Tensor other = tensor;
  EXPECT_FALSE(tensor.Reclaim());
  other = tensor.View(kInt32, {2, 1});
  EXPECT_FALSE(tensor.Reclaim());
  EXPECT_FALSE(other.Reclaim());
  tensor = Tensor();
  EXPECT_TRUE(other.Reclaim());
  EXPECT_EQ(IntsOf(other), (Dims{1, 2}));
}

TEST(Tensor, ViewsPartOfItsBytes) {
  Dims values(20, 0);
  values[16] = 7;
  const Tensor part = Ints({20}, values).HostView(64, kInt32, {2});
  EXPECT_EQ(FormatElements(part), "[7 0]");
}

TEST(Tensor, WeightKeysNameTheBytes) {
  static std::vector<uint64_t> forgotten;
  SetWeightListener([](uint64_t id) { forgotten.push_back(id); });
  Tensor tensor = Ints({2}, {1, 2});
  const WeightKey key = tensor.weight_key();
  EXPECT_EQ(tensor.View(kInt32, {1, 2}).weight_key().id, key.id);
  ASSERT_TRUE(tensor.Reclaim());
  EXPECT_NE(tensor.weight_key().version, key.version);
  const uint64_t part = tensor.View(kInt32, {1}).weight_key().id;
  EXPECT_NE(part, key.id);
  tensor = Tensor();
  EXPECT_EQ(forgotten, (std::vector{part, key.id}));
  SetWeightListener(nullptr);
}

TEST(Elements, AreComparedByBits) {
  EXPECT_FALSE(SameBits(Tensor::Scalar(0.0f), Tensor::Scalar(-0.0f)));
  EXPECT_TRUE(SameBits(Tensor::Scalar(NAN), Tensor::Scalar(NAN)));
  std::string first;
  std::string second;
  AppendBits(Tensor::Vector<std::string>({"ab", "c"}), first);
  AppendBits(Tensor::Vector<std::string>({"a", "bc"}), second);
  EXPECT_NE(first, second);
}

TEST(Elements, ArePrinted) {
  EXPECT_EQ(FormatElements(Ints({2, 2}, {1, 2, 3, 4})), "[[1 2]\n [3 4]]");
  EXPECT_EQ(FormatElements(Ints({5}, {1, 2, 3, 4, 5}), 1), "[1 ... 5]");
  EXPECT_EQ(FormatElements(Tensor::Vector<float>({0.1f, 1.0f / 3})),
            "[0.1 0.333333343]");
  EXPECT_EQ(FormatElements(Tensor::Vector<std::string>({"a\n"})), R"(["a\n"])");
  EXPECT_EQ(DoubleAt(ScalarOf(kFloat16, 0.5), 0), 0.5);
}

#if __has_feature(address_sanitizer)
TEST(Tensor, TheSanitizerSeesAUseAfterFree) {
  const volatile char* const freed =
      static_cast<const char*>(Ints({2}, {1, 2}).raw());
  EXPECT_DEATH(static_cast<void>(*freed), "heap-use-after-free");
}
#endif

TEST(Elements, AScalarSaturates) {
  EXPECT_EQ(IntAt(ScalarOf(DType::kUInt8, -3.5), 0), 0);
  EXPECT_EQ(IntAt(ScalarOf(DType::kInt8, 1e9), 0), 127);
  EXPECT_EQ(IntAt(ScalarOf(DType::kInt64, 0x1p63), 0), INT64_MAX);
  EXPECT_EQ(IntAt(ScalarOf(DType::kInt32, std::nan("")), 0), 0);
}

TEST(TensorList, CopiesOnWrite) {
  const Tensor rows = Ints({2}, {1, 2});
  Tensor list = TensorList::OfRows(rows);
  ASSERT_TRUE(
      TensorList::Writable(list).value()->Set(0, Tensor::Scalar(8)).ok());
  const Tensor snapshot = list;
  ASSERT_TRUE(
      TensorList::Writable(list).value()->Set(1, Tensor::Scalar(9)).ok());
  EXPECT_EQ(FormatElements(rows), "[1 2]");
  EXPECT_EQ(Stacked(snapshot), "[8 2]");
  EXPECT_EQ(Stacked(list), "[8 9]");
}

TEST(TensorList, GrowsGeometricallyWithZeros) {
  Tensor list = TensorList::OfRows(Ints({2}, {1, 2}));
  TensorList& writable = *TensorList::Writable(list).value();
  ASSERT_TRUE(writable.Resize(1).ok());
  ASSERT_TRUE(writable.Resize(3).ok());
  EXPECT_EQ(Stacked(list), "[1 0 0]");
  EXPECT_EQ(writable.capacity(), 4);
  EXPECT_FALSE(writable.Resize(-1).ok());
  EXPECT_FALSE(writable.Get(3).ok());
  EXPECT_FALSE(writable.Set(0, Tensor::Scalar(1.0f)).ok());
}

TEST(TensorList, TakesItsShapeFromItsElements) {
  Tensor held = TensorList::Unshaped(kInt32);
  auto& list = held.object<TensorList>();
  ASSERT_TRUE(list.Resize(2).ok());
  EXPECT_FALSE(list.Get(0).ok());
  EXPECT_EQ(FormatElements(list.Get(0, PartialShape::Of({1})).value()), "[0]");
  ASSERT_TRUE(list.Set(1, Ints({2}, {3, 4})).ok());
  EXPECT_EQ(Stacked(held), "[[0 0]\n [3 4]]");
  ASSERT_TRUE(list.Set(0, Ints({1}, {5})).ok());
  EXPECT_EQ(list.layout(), TensorList::Layout::kRagged);
  EXPECT_EQ(FormatElements(list.Get(1).value()), "[3 4]");
  EXPECT_EQ(list.Stack().status().message(),
            "cannot stack elements of different shapes: [1] and [2]");
}

struct Table : Tensor::Object {
  static constexpr Tag kTag = {"a table", kResource};
  Table() : Object(kTag) {}
};

TEST(Handle, IsCastWithACheck) {
  const Tensor table = Tensor::Holding(std::make_unique<Table>());
  EXPECT_EQ(table.dtype(), kResource);
  EXPECT_EQ(table.View(kResource, {}).object_if<Table>(),
            &table.object<Table>());
  EXPECT_EQ(table.object_if<Variable>(), nullptr);
  const absl::Status error = table.checked_object<Variable>().status();
  EXPECT_EQ(error.message(), "expected a variable, but got a table");
  EXPECT_EQ(MistakeOf(error), Mistake::kType);
  EXPECT_EQ(Tensor::Scalar<std::string>("")
                .checked_object<TensorList>()
                .status()
                .message(),
            "expected a list, but got a tensor of string");
}

TEST(Tensor, IsSharedWithItsCopiesAndViews) {
  const Tensor tensor = Ints({2}, {1, 2});
  EXPECT_TRUE(tensor.is_unshared());
  EXPECT_FALSE(Tensor(tensor).is_unshared());
  EXPECT_FALSE(tensor.View(kInt32, {1}).is_unshared());
  EXPECT_TRUE(Ints({2}, {1, 2}).is_unshared());
}

TEST(Variable, ReadsAreSnapshots) {
  const Tensor handle =
      Variable::New(kInt32, PartialShape::Of({kUnknown}), {.name = "v"});
  auto& variable = handle.object<Variable>();
  EXPECT_EQ(variable.Read().status().message(),
            "variable `v` is read before it has a value");
  ASSERT_TRUE(variable.Write(Ints({1}, {1})).ok());
  const Tensor snapshot = variable.Read().value();
  ASSERT_TRUE(variable.Write(Ints({2}, {2, 3})).ok());
  EXPECT_FALSE(variable.Write(Tensor::Scalar(1)).ok());
  EXPECT_FALSE(variable.Write(Tensor::Vector<float>({1})).ok());
  EXPECT_EQ(FormatElements(snapshot), "[1]");
  EXPECT_EQ(FormatElements(variable.Read().value()), "[2 3]");
  EXPECT_GT(Variable::New(kInt32, {}, {}).object<Variable>().id(),
            variable.id());
}

}  // namespace
}  // namespace tfn

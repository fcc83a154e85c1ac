#include <cstdint>
#include <fstream>
#include <string>

#include "frontends/cpp/test_util.h"
#include "gtest/gtest.h"
#include "tracefn/tracefn.h"

namespace tracefn {
namespace {

TEST(Lookup, AStaticTableGivesItsDefaultForOtherKeys) {
  const lookup::StaticHashTable table(
      lookup::KeyValueTensorInitializer{constant({3, 5}),
                                        constant({0.5f, 2.f})},
      -1);
  auto find = function([&](const Tensor& key) { return table.lookup(key); });
  EXPECT_EQ(find(constant(5)).item<float>(), 2);
  EXPECT_EQ(find(constant(4)).item<float>(), -1);
  EXPECT_EQ(table.export_entries().first.shape(), Shape({2}));
  EXPECT_THROW(table.lookup("text"), Error);
}

TEST(Lookup, ADenseTableIsRestoredFromACheckpoint) {
  const std::string prefix = testing::TempDir() + "/dense";
  const lookup::DenseHashTable old(int64, float32, 0, -1, -2, 4);
  old.insert({1, 2, 3, 4, 5}, {1, 2, 3, 4, 5});
  old.remove(2);
  train::Checkpoint().add("table", old).write(prefix);
  const lookup::DenseHashTable table(int64, float32, 0, -1, -2);
  EXPECT_TRUE(train::Checkpoint().add("table", table).read(prefix).empty());
  EXPECT_EQ(table.size().item<int64_t>(), 4);
  EXPECT_EQ(table.lookup(5).item<float>(), 5);
}

TEST(Lookup, AModelHasTheTablesOfItsFunctions) {
  const std::string folder = testing::TempDir() + "/tables";
  std::ofstream(folder + ".txt") << "a\r\nb";
  const lookup::StaticVocabularyTable ids(
      lookup::TextFileInitializer{folder + ".txt"}, 1);
  const lookup::MutableHashTable counts(int64, int64, 0);
  counts.insert(2, 10);
  auto count = function([&](const Tensor& word) {
    const Tensor id = ids.lookup(word);
    counts.insert(id, counts.lookup(id) + 1);
    return counts.lookup(id);
  });
  saved_model::save(
      {{"count", {count.get_concrete_function(TensorSpec({}, string))}}},
      folder);
  const auto loaded = saved_model::load(folder).signature("count");
  EXPECT_EQ(loaded.call_flat({constant("b")})[0].item<int64_t>(), 1);
  EXPECT_EQ(loaded.call_flat({constant("other")})[0].item<int64_t>(), 11);
}

}  // namespace
}  // namespace tracefn

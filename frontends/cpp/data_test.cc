#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "frontends/cpp/test_util.h"

namespace {

using tf::Tensor;
using tf::data::Dataset;
using tf::data::Element;

std::string Joined(const Element& element) {
  std::string text;
  for (const Tensor& tensor : element)
    text += (text.empty() ? "" : ":") + Text(tensor);
  return text;
}

std::string Rest(const tf::data::Iterator& iterator) {
  std::string text;
  while (const auto element = iterator.next())
    text += (text.empty() ? "" : " ") + Joined(*element);
  return text;
}

std::string All(const Dataset& dataset) { return Rest(dataset.iterator()); }

std::string Fresh(const std::string& name) {
  const std::string folder = testing::TempDir() + "/data_" + name;
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  return folder;
}

// [], [1], [2 2] and so on.
Dataset Uneven(int count) {
  return Dataset::range(count).map(
      [](Tensor n) { return tf::fill(tf::reshape(n, {1}), n); });
}

TEST(DatasetTest, SlicesMapsAndBatches) {
  const tf::Variable scale(2.f);
  const Dataset data =
      Dataset::from_tensor_slices({tf::constant({1.f, 2.f, 3.f}),
                                   tf::constant<std::string>({"a", "b", "c"})})
          .map([&](Tensor x, Tensor name) {
            return std::tuple(name, x * scale);
          })
          .batch(2);
  EXPECT_EQ(All(data), R"(["a" "b"]:[2 4] ["c"]:[6])");
  scale.assign(10);
  float sum = 0;
  for (const Element& batch : data)
    sum += tf::reduce_sum(batch[1]).item<float>();
  EXPECT_EQ(sum, 60);
  EXPECT_EQ(data.element_spec()[1], tf::TensorSpec({tf::unknown}, tf::float32));
  EXPECT_EQ(Text(data.cardinality()), "2");
  EXPECT_EQ(All(data.unbatch().map([](const Element& all) { return all[1]; })),
            "10 20 30");
}

TEST(DatasetTest, ChoosesAndCombines) {
  const Dataset ten = Dataset::range(10);
  EXPECT_EQ(All(ten.skip(2).shard(3, 1).repeat(2).take(4)), "3 6 9 3");
  EXPECT_EQ(All(Dataset::range(5, 0, -2, tf::float32).enumerate(7)),
            "7:5 8:3 9:1");
  EXPECT_EQ(All(Dataset::zip({ten, ten.skip(8)})), "0:8 1:9");
  EXPECT_EQ(All(ten.take(2).concatenate(ten.take(3)).unique()), "0 1 2");
  EXPECT_EQ(All(ten.filter([](Tensor x) { return x > 6; })), "7 8 9");
  EXPECT_EQ(All(ten.take_while([](auto x) { return x < 2; })), "0 1");
  EXPECT_EQ(All(ten.take(4).scan(int64_t{1} << 32,
                                 [](Tensor sum, Tensor x) {
                                   return std::pair(sum + x, sum % 16);
                                 })),
            "0 0 1 3");
  EXPECT_EQ(All(Dataset::choose_from_datasets({ten, ten.skip(9)},
                                              Dataset::range(2).repeat())),
            "0 9 1");
  EXPECT_EQ(All(Dataset::sample_from_datasets({ten, ten.take(2)},
                                              tf::constant({0.f, 1.f}))),
            "0 1");
  EXPECT_EQ(All(ten.take(0).repeat()), "");
}

TEST(DatasetTest, Pads) {
  EXPECT_EQ(All(Uneven(3).padded_batch(3)), "[[0 0] [1 0] [2 2]]");
  EXPECT_EQ(All(Uneven(3).padded_batch(2, {{3}}, {-1}, true)),
            "[[-1 -1 -1] [1 -1 -1]]");
  EXPECT_ERROR(All(Uneven(3).padded_batch(3, {{1}})), "cannot pad int64[2]");
  EXPECT_ERROR(All(Uneven(3).batch(2)), "Use padded_batch");
}

TEST(DatasetTest, MakesDatasetsOfElements) {
  EXPECT_EQ(
      All(Dataset::range(5).window(3, 1, 1, true).flat_map([](Dataset window) {
        return window.batch(3);
      })),
      "[0 1 2] [1 2 3] [2 3 4]");
  const auto repeated = [](Tensor n) {
    return Dataset::from_tensors(n).repeat(n);
  };
  for (const int calls : {1, 3}) {
    EXPECT_EQ(All(Dataset::range(1, 5).interleave(repeated, 2, 2, calls)),
              "1 2 2 3 3 3 4 4 4 4");
  }
}

TEST(DatasetTest, WorksInATrace) {
  auto total = tf::function([](Tensor n) {
    return Dataset::range(n)
        .map([&](Tensor x) { return x * n; })
        .reduce(int64_t{0}, [](Tensor sum, Tensor x) { return sum + x; });
  });
  EXPECT_EQ(Text(total(tf::constant(int64_t{4}))), "24");
  EXPECT_EQ(Text(total(tf::constant(int64_t{0}))), "0");

  const tf::data::Iterator rows = Dataset::range(2).iterator();
  auto step = tf::function([&] { return rows.get_next()[0] + 1; });
  EXPECT_EQ(Text(step()), "1");
  EXPECT_TRUE(rows.has_next());
  EXPECT_EQ(Text(step()), "2");
  EXPECT_ERROR(step(), "End of sequence");
  EXPECT_ERROR(tf::function([&] { rows.next(); })(), "Use has_next");
}

TEST(DatasetTest, ReducesWindowsAndNests) {
  const auto sum = [](Dataset window) {
    return window.reduce(int64_t{0}, [](Tensor a, Tensor b) { return a + b; });
  };
  EXPECT_EQ(All(Dataset::range(5).window(2).map(sum, 2)), "1 5 4");
  const auto [count, last] =
      Dataset::range(5).reduce(std::tuple(0, int64_t{0}),
                               [](std::tuple<Tensor, Tensor> state, Tensor x) {
                                 return std::tuple(std::get<0>(state) + 1, x);
                               });
  EXPECT_EQ(Joined({count, last}), "5:4");
}

TEST(DatasetTest, AWorkersExceptionArrivesAsItself) {
  const auto check = tf::host_function("check",
                                       [](Tensor x) {
                                         if (x.item<int64_t>() == 1)
                                           throw std::domain_error("one");
                                         return x;
                                       },
                                       {tf::int64});
  const Dataset data =
      Dataset::range(4).map([&](Tensor x) { return check(x); }, 2).prefetch();
  const tf::data::Iterator rows = data.iterator();
  EXPECT_EQ(Joined(*rows.next()), "0");
  EXPECT_THROW(rows.next(), std::domain_error);
  EXPECT_EQ(Rest(rows), "2 3");
  EXPECT_EQ(All(data.ignore_errors()), "0 2 3");
}

TEST(DatasetTest, Generates) {
  const auto start = [] {
    return [i = 0]() mutable -> std::optional<Element> {
      if (i == 2) return tf::none;
      return Element{tf::constant(i++)};
    };
  };
  EXPECT_EQ(
      All(Dataset::from_generator(start, {tf::int32}).repeat(2).prefetch(1)),
      "0 1 0 1");
  EXPECT_ERROR(All(Dataset::from_generator(start, {tf::float32})),
               "but must be (float32");
}

TEST(DatasetTest, ResumesFromACheckpoint) {
  const auto make = [] {
    return Dataset::range(9).shuffle(4).repeat(3).prefetch(2).iterator();
  };
  const std::string prefix = Fresh("resume") + "/c";
  const tf::data::Iterator first = make();
  for (int i = 0; i < 4; ++i) first.next();
  tf::train::Checkpoint().add("rows", first).write(prefix);
  const tf::data::Iterator second = make();
  EXPECT_THAT(tf::train::Checkpoint().add("rows", second).read(prefix),
              testing::IsEmpty());
  EXPECT_EQ(Rest(second), Rest(first));
  EXPECT_ERROR(tf::train::Checkpoint()
                   .add("rows", Dataset::range(9).iterator())
                   .read(prefix),
               "of another dataset");
}

TEST(DatasetTest, ReadsFiles) {
  const std::string folder = Fresh("files");
  std::ofstream(folder + "/a.csv") << "1,x\n2,y\n";
  std::ofstream(folder + "/b.csv") << "3,z\n";
  const Dataset files = Dataset::list_files(folder + "/*.csv", false);
  EXPECT_EQ(All(files.flat_map(
                [](Tensor name) { return tf::data::text_line_dataset(name); })),
            "1,x 2,y 3,z");
  EXPECT_EQ(
      All(tf::data::csv_dataset(folder + "/a.csv", {0, ""}, {.header = true})),
      "2:y");
  EXPECT_EQ(
      All(tf::data::fixed_length_record_dataset(folder + "/a.csv", 2, 4, 2)),
      "2,");
  EXPECT_ERROR(All(tf::data::tf_record_dataset(folder + "/a.csv")), "a.csv");
  EXPECT_ERROR(Dataset::list_files(folder + "/*.txt"), "No files matched");
}

TEST(DatasetTest, RefusesMistakes) {
  const Dataset ten = Dataset::range(10);
  EXPECT_ERROR(ten.batch(0), "`batch_size` must be at least 1");
  EXPECT_ERROR(ten.shard(2, 2), THIS_LINE);
  EXPECT_ERROR(ten.unbatch(), "needs a first axis");
  EXPECT_ERROR(ten.map([](Tensor a, Tensor) { return a; }),
               "2 parameters for 1");
  EXPECT_ERROR(ten.flat_map([](Dataset d) { return d; }), "takes a Dataset");
  EXPECT_ERROR(ten.filter([](Tensor x) { return x; }), "bool scalar");
  EXPECT_ERROR(ten.concatenate(Dataset::from_tensors(1.f)), "same dtypes");
  EXPECT_ERROR(All(ten.assert_cardinality(11)), "but has only 10");
  const auto size =
      tf::function([] { return Dataset::range(3).cardinality(); });
  EXPECT_ERROR(tf::saved_model::save({{"f", {size.get_concrete_function()}}},
                                     Fresh("export") + "/m"),
               "dataset");
}

}  // namespace

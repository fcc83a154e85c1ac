#include <filesystem>
#include <fstream>

#include "frontends/cpp/test_util.h"

namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(SavingTest, ALoadedSignatureRunsAndTrains) {
  const tf::Variable w(2.f);
  const tf::Variable b(1.f);
  const auto f = tf::function([=](tf::Tensor x) { return x * w + b; });
  const std::string folder = testing::TempDir() + "/model";
  tf::saved_model::save({{"serving_default",
                          {f.get_concrete_function(tf::constant(0.f)), {"y"}}}},
                        folder, tf::train::Checkpoint().add("layer/w", w));

  const tf::saved_model::Model model = tf::saved_model::load(folder);
  EXPECT_THAT(model.signature_names(), ElementsAre("serving_default"));
  const tf::saved_model::LoadedSignature signature = model.signature();
  EXPECT_EQ(Text(signature({{"arg0", tf::constant(3.f)}}).at("y")), "7");
  model.variables().at("layer/w").assign(10.f);
  model.variables().at("variables/0").assign(0.f);
  EXPECT_EQ(Text(signature({{"arg0", tf::constant(3.f)}}).at("y")), "30");
  EXPECT_ERROR(signature({{"x", tf::constant(3.f)}}),
               "takes {arg0}, but got {x}");
  EXPECT_ERROR(tf::saved_model::load(folder, {{{"train"}}}), "`serve`");
  EXPECT_ERROR(tf::saved_model::load(folder, {.limits = {{"max_nodes", 3}}}),
               "max_nodes = 3");
  EXPECT_ERROR(tf::load_graph_def(folder + "/saved_model.pb",
                                  {.limits = {{"max_file_bytes", 3}}}),
               "max_file_bytes = 3");
}

TEST(SavingTest, ASignatureGivesSomeOfItsOutputs) {
  const auto f = tf::function([](tf::Tensor i) {
    return std::tuple(tf::gather(tf::constant({7, 8}), i), i + 1);
  });
  const std::string folder = testing::TempDir() + "/two outputs";
  tf::saved_model::save(
      {{"f", {f.get_concrete_function(tf::constant(0)), {"label", "next"}}}},
      folder);
  const tf::saved_model::Model model = tf::saved_model::load(folder);
  const auto results =
      model.signature("f", {"next"})({{"arg0", tf::constant(5)}});
  EXPECT_EQ(results.size(), 1);
  EXPECT_EQ(Text(results.at("next")), "6");
  EXPECT_ERROR(model.signature("f")({{"arg0", tf::constant(5)}}), "5");
  EXPECT_ERROR(model.signature("f", {"score"}), "no output `score`");
}

TEST(SavingTest, TrainingGoesOnFromACheckpoint) {
  const std::string prefix = testing::TempDir() + "/checkpoint/c";
  const auto step = [](const tf::Optimizer& optimizer, const tf::Variable& w) {
    const tf::Tensor gradients[] = {w.read()};
    optimizer.apply_gradients(gradients, {w});
    return Text(w.read());
  };
  const tf::Variable w(1.f);
  const tf::SGD sgd({.learning_rate = 0.5, .momentum = 0.25});
  step(sgd, w);
  tf::train::Checkpoint().add("w", w).add("sgd", sgd).write(prefix);

  const tf::Variable other(0.f);
  const tf::SGD fresh({.momentum = 0.25});
  tf::train::Checkpoint checkpoint;
  checkpoint.add("w", other).add("sgd", fresh);
  EXPECT_ERROR(tf::train::Checkpoint(checkpoint).add("v", w).read(prefix),
               "has nothing at `v`");
  EXPECT_EQ(Text(other.read()), "0");
  EXPECT_THAT(checkpoint.read(prefix), IsEmpty());
  EXPECT_EQ(step(fresh, other), step(sgd, w));
  EXPECT_ERROR(checkpoint.add("w/x", w).write(prefix), "clashes");
}

TEST(SavingTest, AManagerGoesOnWhereTheLastStopped) {
  const std::string folder = testing::TempDir() + "/managed";
  EXPECT_EQ(tf::train::latest_checkpoint(folder), tf::none);
  for (int run = 0; run < 3; ++run) {
    const tf::Variable n(0);
    tf::train::CheckpointManager manager(tf::train::Checkpoint().add("n", n),
                                         folder, 2);
    EXPECT_EQ(manager.restore_or_initialize().has_value(), run > 0);
    EXPECT_EQ(n.read().item<int>(), 10 * run);
    n.assign_add(10);
    EXPECT_EQ(manager.save(), folder + "/ckpt-" + std::to_string(run + 1));
  }
  EXPECT_EQ(tf::train::latest_checkpoint(folder), folder + "/ckpt-3");
  EXPECT_FALSE(std::filesystem::exists(folder + "/ckpt-1.index"));

  tf::train::CheckpointManager all({}, folder, tf::none);
  all.save(70);
  EXPECT_THAT(
      all.checkpoints(),
      ElementsAre(folder + "/ckpt-2", folder + "/ckpt-3", folder + "/ckpt-70"));
  EXPECT_ERROR(tf::train::CheckpointManager({}, folder, 0), "above 0");
}

TEST(SavingTest, AFailedSaveIsNotCounted) {
  const std::string folder = testing::TempDir() + "/blocked";
  tf::train::CheckpointManager manager({}, folder, 1, "step");
  std::ofstream{folder} << "a file in the way";
  EXPECT_ERROR(manager.save(), "blocked");
  EXPECT_EQ(manager.latest_checkpoint(), tf::none);
  std::filesystem::remove(folder);
  EXPECT_EQ(manager.save(), folder + "/step-1");
}

}  // namespace

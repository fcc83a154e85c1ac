// Trains a small network to tell three interleaved spirals apart. It gets at
// least 95% of the points right that it has not seen.

#include <cmath>
#include <iostream>
#include <numbers>
#include <vector>

#include "tracefn/tracefn.h"

namespace tf = tracefn;
using tf::Tensor;

namespace {

constexpr int kClasses = 3;

struct Data {
  Tensor points;  // float32 [count, 2]
  Tensor labels;  // int64 [count]
};

Data Spirals(int count) {
  const Tensor labels = tf::random_uniform({count}, 0, kClasses, tf::int64);
  const Tensor radius = tf::random_uniform({count}, 0.1, 1);
  const Tensor angle =
      tf::cast(labels, tf::float32) * (2 * std::numbers::pi / kClasses) +
      5 * radius + tf::random_normal({count}, 0, 0.2);
  return {tf::stack({radius * tf::cos(angle), radius * tf::sin(angle)}, 1),
          labels};
}

struct Dense {
  Dense(int inputs, int outputs)
      : weights(
            tf::random_normal({inputs, outputs}, 0, std::sqrt(2. / inputs))),
        bias(tf::zeros({outputs})) {}

  Tensor operator()(Tensor x) const { return tf::matmul(x, weights) + bias; }

  tf::Variable weights;
  tf::Variable bias;
};

}  // namespace

int main() {
  tf::set_random_seed(1);
  const Data training = Spirals(600);
  const Data held_out = Spirals(1000);

  const Dense first(2, 32), second(32, 32), last(32, kClasses);
  const auto model = [&](Tensor x) {
    return last(tf::relu(second(tf::relu(first(x)))));
  };

  const tf::Adam optimizer({.learning_rate = 0.01});
  auto train_step = tf::function([&](Tensor points, Tensor labels) {
    tf::GradientTape tape;
    const Tensor loss = tf::reduce_mean(
        tf::sparse_softmax_cross_entropy_with_logits(labels, model(points)));
    const std::vector<tf::Variable> variables = tape.watched_variables();
    optimizer.apply_gradients(tape.gradient(loss, variables), variables);
    return loss;
  });
  for (int step = 0; step <= 300; ++step) {
    const Tensor loss = train_step(training.points, training.labels);
    if (step % 50 == 0)
      std::cout << "step " << step << ": loss " << loss << "\n";
  }

  const Tensor right = tf::argmax(model(held_out.points), 1) == held_out.labels;
  std::cout << "held-out accuracy: "
            << tf::reduce_mean(tf::cast(right, tf::float32)) << "\n";
}

// Classifies images with the model that digits.py saved. Standard input has
// the 64 pixels of an image on each line, and each line gets its answer at
// once.

#include <iostream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "tracefn/tracefn.h"

namespace tf = tracefn;

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: serve_digits MODEL_FOLDER < IMAGES\n";
    return 2;
  }
  const auto classify = tf::saved_model::load(argv[1]).signature();
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream numbers(line);
    const std::vector<float> pixels(std::istream_iterator<float>(numbers), {});
    const auto results =
        classify({{"images", tf::constant(pixels, {1, 8, 8})}});
    std::cout << results.at("digit")[0] << " " << results.at("probability")[0]
              << "\n";
  }
} catch (const tf::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}

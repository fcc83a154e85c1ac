// Between the public datasets and the core's.

#ifndef FRONTENDS_CPP_DATA_BRIDGE_H_
#define FRONTENDS_CPP_DATA_BRIDGE_H_

#include <memory>
#include <utility>
#include <vector>

#include "frontends/cpp/bridge.h"
#include "tracefn/data.h"

namespace tracefn::internal {

struct Components {
  std::vector<tfn::TensorSpec> specs;
  // For each of them that is a dataset, its own.
  std::vector<std::shared_ptr<const Components>> nested;
};

struct DataBridge {
  template <typename T = data::Dataset>
  static T Wrap(tfn::Value handle, std::shared_ptr<const Components> specs) {
    return {Bridge::Wrap(std::move(handle)), std::move(specs)};
  }
  static data::Dataset Wrap(tfn::Value handle, Components specs) {
    specs.nested.resize(specs.specs.size());
    return Wrap(std::move(handle),
                std::make_shared<const Components>(std::move(specs)));
  }
  template <typename T>
  static const tfn::Value& HandleOf(const T& owner) {
    return Bridge::ValueOf(owner.handle_);
  }
  static const Components& SpecsOf(const data::Dataset& dataset) {
    return *dataset.specs_;
  }
};

}  // namespace tracefn::internal

#endif  // FRONTENDS_CPP_DATA_BRIDGE_H_

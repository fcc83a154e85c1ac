// Datasets, and the iterators that each kind of dataset implements.

#ifndef CORE_DATA_DATASET_H_
#define CORE_DATA_DATASET_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data/element.h"
#include "core/data/state.h"
#include "core/graph/op_def.h"
#include "core/tensor/private_draws.h"
#include "core/tensor/status.h"

namespace tfn::data {

class Epochs;  // core/data/seeds.h

// What an iterator hands down to those of its inputs. Random numbers follow
// from it alone, and so not from the timing of threads.
struct Context {
  // For the input with this number, of a dataset that has several.
  Context ForInput(uint64_t input) const;

  DrawRoots roots;
  std::shared_ptr<Epochs> epochs;  // Of the outermost repeat around; or null.
  int64_t passes = 1;              // How often the repeats around iterate.
};

// One pass over a dataset. One thread at a time uses it, but not always the
// same one, and any thread may free it.
class Iterator {
 public:
  virtual ~Iterator() = default;

  // Sets `out` to the next element, or returns false from the end on. After an
  // error, the next call goes on with what follows. It looks for a cancel.
  absl::StatusOr<bool> Next(Element& out);

  // Saves it; or restores it, if Next has not been called.
  void Transfer(State& state);

 private:
  friend class Dataset;

  // As Next. `out` is empty, and there is no call after the end. A call that
  // fails must move on, so that ignore_errors ends.
  virtual absl::StatusOr<bool> Produce(Element& out) = 0;
  // Passes all that says where it is to `state`, and calls Transfer on the
  // iterators of its inputs.
  virtual void TransferFields(State& state) = 0;

  Tensor dataset_;  // Null for one that is a part of another.
  uint32_t calls_ = 0;
  bool has_ended_ = false;
};
using IteratorPtr = std::unique_ptr<Iterator>;

// What makes a dataset what it is.
struct Recipe {
  static Recipe OfElements(std::vector<Element> elements);

  // Thread-safe and quick: files are opened by Produce. What it has captured
  // outlives its iterators, which may refer to that.
  std::function<IteratorPtr(const Context&)> iterate;
  int64_t cardinality = kUnknownCardinality;
  // Whether it runs the user's code, which may wait for anything, or has other
  // effects that show. Background threads then pass each element on at once,
  // and run no further ahead than they were asked to.
  bool calls_host = false;
  // All its elements, if it is only a list of them. Only such a dataset can be
  // saved as a part of an element.
  std::shared_ptr<const std::vector<Element>> elements;
};

// A handle that is known to be a dataset's. Immutable and thread-safe.
class Dataset {
 public:
  static constexpr Tensor::Object::Tag kTag = {"a dataset", DType::kVariant};

  // `name` is a literal. `depth` counts the datasets that it is built on.
  Dataset(std::string_view name, Recipe recipe, int depth = 0);
  static absl::StatusOr<Dataset> Of(const Tensor& handle);
  static Dataset OfElements(std::vector<Element> elements);
  static TensorSpec Spec() { return {.dtype = kTag.dtype, .object = &kTag}; }

  const Tensor& handle() const { return handle_; }
  std::string_view name() const { return object().name; }
  const Recipe& recipe() const { return object().recipe; }
  int64_t cardinality() const { return recipe().cardinality; }
  int depth() const { return object().depth; }

  IteratorPtr Iterate(const Context& context) const;
  // For an iterator that is no other's input. It takes a random draw.
  Context NewContext() const;

 private:
  struct Object final : Tensor::Object {
    static constexpr const Tag& kTag = Dataset::kTag;

    Object(std::string_view name, Recipe recipe, int depth)
        : Tensor::Object(kTag),
          name(name),
          recipe(std::move(recipe)),
          depth(depth) {}

    const std::string_view name;
    const Recipe recipe;
    const int depth;
    std::atomic<uint64_t> contexts = 0;
  };

  explicit Dataset(Tensor handle) : handle_(std::move(handle)) {}
  Object& object() const { return handle_.object<Object>(); }

  Tensor handle_;
};

// Registers an op whose one output is the dataset that `make` describes. `op`
// needs a name and a signature that ends in "-> handle: variant". Its kind is
// kDataset unless it says kFile, and its `infer`, if any, only checks.
void DefineDataset(OpDef op,
                   std::function<absl::StatusOr<Recipe>(HostContext&)> make);

// Whether `status` stops the consumer, and says nothing about an element.
bool IsInterruption(const absl::Status& status);

}  // namespace tfn::data

#endif  // CORE_DATA_DATASET_H_

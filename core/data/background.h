// Computes elements ahead of their consumer, on other threads.

#ifndef CORE_DATA_BACKGROUND_H_
#define CORE_DATA_BACKGROUND_H_

#include <memory>
#include <vector>

#include "core/data/dataset.h"
#include "core/data/function.h"

namespace tfn::data {

// Gives the elements and errors of `input` in order, after an optional
// function. Its workers take turns to read a *chunk* of elements, and apply the
// function to it side by side. A chunk holds about as many as are worth one
// hand-off between threads.
class Background final : public Iterator {
 public:
  static constexpr int64_t kMaxThreads = 256;

  struct Options {
    int64_t ahead = kAutotune;  // Elements to keep ready.
    int64_t threads = 1;
    bool calls_host = false;  // If so, each chunk has one element.
    ElementFunctionPtr function;
    DrawRoots roots;
  };

  Background(IteratorPtr input, Options options);
  ~Background() override;

  // Starts the work before the first element is asked for.
  void Start();

 private:
  class Queue;
  struct Item {
    absl::Status status;
    Element element;
  };

  absl::StatusOr<bool> Produce(Element& out) override;
  void TransferFields(State& state) override;

  std::shared_ptr<Queue> queue_;  // The workers share it.
  std::vector<Item> chunk_;       // The one being handed out.
  size_t next_ = 0;
};

}  // namespace tfn::data

#endif  // CORE_DATA_BACKGROUND_H_

// Random choices, and random changes to messages.

#ifndef CORE_SERIALIZE_MUTATION_MUTATOR_H_
#define CORE_SERIALIZE_MUTATION_MUTATOR_H_

#include <cstdint>
#include <iterator>
#include <random>
#include <string>

#include "core/serialize/mutation/mutation.h"
#include "core/serialize/wire/graph_def.pb.h"
#include "google/protobuf/message.h"

namespace tfn {

class Mutator {
 public:
  explicit Mutator(const Mutation& mutation)
      : random_(mutation.seed), of_bytes_(mutation.of_bytes) {}

  int Below(int64_t count) { return static_cast<int>(random_() % count); }
  bool OneIn(int count) { return Below(count) == 0; }
  template <typename Range>
  auto& OneOf(Range& range) {
    return range[Below(std::ssize(range))];
  }

  // Mostly small or near `old`, and else at the edge of some type.
  int64_t Integer(int64_t old = 0);
  double Real();

  void Change(std::string& bytes) { of_bytes_(bytes); }
  // One field at any depth, whatever it means.
  void Change(google::protobuf::Message& message);
  // Its constants, attributes, edges or ops, so that it is likely still to run.
  void ChangeNodes(wire::GraphDef& graph, bool prefers_functions);

 private:
  std::minstd_rand random_;
  void (*of_bytes_)(std::string& bytes);
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_MUTATION_MUTATOR_H_

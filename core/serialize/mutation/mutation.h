// Random changes to files that keep their structure and their checksums right,
// so that a fuzzer gets past the parser.

#ifndef CORE_SERIALIZE_MUTATION_MUTATION_H_
#define CORE_SERIALIZE_MUTATION_MUTATION_H_

#include <cstdint>
#include <string>

namespace tfn {

struct Mutation {
  uint32_t seed;
  void (*of_bytes)(std::string& bytes);  // For what has no structure.
};

void MutateGraphDef(std::string& bytes, const Mutation& mutation);
void MutateSavedModel(std::string& bytes, const Mutation& mutation);
void MutateBundle(std::string& index, std::string& shard,
                  const Mutation& mutation);

}  // namespace tfn

#endif  // CORE_SERIALIZE_MUTATION_MUTATION_H_

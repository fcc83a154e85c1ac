// Lets code that runs a second time draw the same random numbers.

#ifndef CORE_TENSOR_DRAW_LOG_H_
#define CORE_TENSOR_DRAW_LOG_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/tensor/random_streams.h"

namespace tfn {

// The draws that one thread took from each stream, in order.
struct DrawLog {
  struct Run {
    uint64_t key;
    uint64_t position;  // Of the first.
    uint64_t count;
  };
  absl::flat_hash_map<StreamId, std::vector<Run>> runs;
};

// While one lives, this thread's draws are added to a log, or come from it and
// leave the streams as they are. Scopes nest.
class DrawScope {
 public:
  static DrawScope Keeping(DrawLog& log) { return {&log, nullptr}; }
  static DrawScope Repeating(const DrawLog& log) { return {nullptr, &log}; }
  DrawScope(const DrawScope&) = delete;
  DrawScope& operator=(const DrawScope&) = delete;
  ~DrawScope();

  // The rest is for the streams.

  // Whether this thread repeats a log that has more draws of the stream. If so,
  // sets the key and the position of the next.
  static bool Next(StreamId stream, DrawLog::Run& next);
  static bool IsRepeating();
  static void Took(StreamId stream, const DrawLog::Run& run);
  static bool ReturnedOne(StreamId stream);  // Whether it was a repeated one.

 private:
  DrawScope(DrawLog* kept, const DrawLog* repeated);

  DrawLog* const kept_;
  const DrawLog* const repeated_;
  DrawScope* const outer_;
  absl::flat_hash_map<StreamId, uint64_t> taken_;  // Of the repeated ones.
};

}  // namespace tfn

#endif  // CORE_TENSOR_DRAW_LOG_H_

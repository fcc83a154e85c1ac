// When a frontend's other threads may run.

#ifndef CORE_THREADS_LONG_WORK_H_
#define CORE_THREADS_LONG_WORK_H_

namespace tfn {

// Marks a stretch in which this thread computes or waits for long, so that a
// frontend can let go of its interpreter's lock. Stretches may nest. One ends
// only after the locks that were taken inside it are released.
class LongWork {
 public:
  struct Hooks {
    void* (*begin)() = nullptr;  // Returns null if there is nothing to undo.
    void (*end)(void*) = nullptr;
  };
  static void SetHooks(Hooks hooks);  // Before any call is made.

  LongWork() = default;
  LongWork(const LongWork&) = delete;
  LongWork& operator=(const LongWork&) = delete;
  ~LongWork() {
    if (token_ != nullptr) End();
  }

  void Begin();

 private:
  void End();

  void* token_ = nullptr;
};

}  // namespace tfn

#endif  // CORE_THREADS_LONG_WORK_H_

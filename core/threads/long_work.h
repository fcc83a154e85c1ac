// Lets a frontend's other threads run while this one is busy.

#ifndef CORE_THREADS_LONG_WORK_H_
#define CORE_THREADS_LONG_WORK_H_

namespace tfn {

// Marks a time in which this thread computes or waits for long, so that a
// frontend can release its interpreter's lock. It lasts from Begin until the
// object dies, and may nest. To end may wait for that lock, so each Mutex that
// was locked meanwhile must be unlocked first.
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

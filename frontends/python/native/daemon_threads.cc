// At exit, Python before 3.14 ends a daemon thread by unwinding it from
// wherever it asks for the GIL, which any Python code may do. In this extension
// that would free objects without the GIL, or abort in a destructor. So the
// linker sends the unwinder here for each of its frames, and such a thread
// waits for the process to end before any destructor has run.

#include <unistd.h>
#include <unwind.h>

#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names.
extern "C" {

_Unwind_Reason_Code __real___gxx_personality_v0(int, _Unwind_Action, uint64_t,
                                                _Unwind_Exception*,
                                                _Unwind_Context*);

_Unwind_Reason_Code __wrap___gxx_personality_v0(int version,
                                                _Unwind_Action actions,
                                                uint64_t exception_class,
                                                _Unwind_Exception* exception,
                                                _Unwind_Context* context) {
  if ((actions & _UA_FORCE_UNWIND) != 0) {
    while (true) pause();
  }
  return __real___gxx_personality_v0(version, actions, exception_class,
                                     exception, context);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

// The interpreter's lock. See binding.h.

#include "frontends/python/native/binding.h"

namespace tfn::python {
namespace {

// Set while this thread has let go of the GIL. The PyGILState functions cannot
// stand in for it: they do not work once the interpreter has begun to exit.
constinit thread_local PyThreadState* released = nullptr;

}  // namespace

bool HoldsGil() { return released == nullptr && PyGILState_Check() != 0; }

void* ReleaseGil() {
  return HoldsGil() ? released = PyEval_SaveThread() : nullptr;
}

void RestoreGil(void* /*token*/) {
  PyEval_RestoreThread(std::exchange(released, nullptr));
}

Gil::Gil() : was_released_(released != nullptr) {
  if (was_released_) {
    RestoreGil(released);
  } else {
    state_ = PyGILState_Ensure();
  }
}

Gil::~Gil() {
  if (was_released_) {
    released = PyEval_SaveThread();
  } else {
    PyGILState_Release(state_);
  }
}

std::shared_ptr<PyObject> Share(nb::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            if (!Py_IsInitialized()) return;
            const Gil gil;
            Py_XDECREF(held);
          }};
}

}  // namespace tfn::python

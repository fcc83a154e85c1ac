// Ctrl-C while the main thread is in a traced loop.
//
// Python's C handler only notes a signal, for the interpreter to act on later.
// Before a loop, it is wrapped in one that also interrupts the kernel.

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <csignal>

#include "core/threads/cancel.h"
#include "frontends/python/native/binding.h"
#include "frontends/python/native/module.h"

namespace tfn::python {
namespace {

using Handler = void (*)(int);

constinit std::atomic<Handler> pythons_handler = nullptr;  // Set once.
constinit std::atomic<CancelFlag*> main_flag = nullptr;
constinit std::atomic<pthread_t> main_thread = 0;
// Of the module `_signal`.
PyObject* get_handler = nullptr;
PyObject* default_handler = nullptr;

void OnSignal(int number) {
  pythons_handler.load()(number);
  Interrupts::Send(*main_flag);
}

// Anyone else's handler, such as an embedding program's, is left alone.
bool IsPythons(const struct sigaction& action) {
  const Handler handler = action.sa_handler;
  if ((action.sa_flags & SA_SIGINFO) != 0 || handler == SIG_DFL ||
      handler == SIG_IGN) {
    return false;
  }
  if (pythons_handler != nullptr) return handler == pythons_handler;
  Dl_info own;
  Dl_info pythons;
  return dladdr(reinterpret_cast<void*>(handler), &own) != 0 &&
         dladdr(reinterpret_cast<void*>(PyErr_CheckSignals), &pythons) != 0 &&
         own.dli_fbase == pythons.dli_fbase;
}

// Each `signal.signal` undoes the wrapping, and tells no one.
void Watch() {
  if (main_thread != pthread_self() || !HoldsGil()) return;
  struct sigaction action;
  if (sigaction(SIGINT, nullptr, &action) != 0 ||
      action.sa_handler == OnSignal || !IsPythons(action)) {
    return;
  }
  const nb::object callable =
      nb::steal(PyObject_CallFunction(get_handler, "i", SIGINT));
  if (!callable) return PyErr_Clear();
  if (PyCallable_Check(callable.ptr()) == 0) return;
  Interrupts::SetMayPass(callable.ptr() != default_handler);
  main_flag = &CurrentCancelFlag();
  pythons_handler = action.sa_handler;
  action.sa_handler = OnSignal;
  sigaction(SIGINT, &action, nullptr);
  Interrupts::Send(CurrentCancelFlag());  // One may have come before.
}

absl::Status Serve() {
  const Gil gil;
  if (PyErr_CheckSignals() != 0) return StatusFromPython();
  Watch();
  return absl::OkStatus();
}

// The thread that forked is the child's main one.
void InChild() {
  if (main_thread.exchange(pthread_self()) == pthread_self()) return;
  main_flag = &CurrentCancelFlag();
  Interrupts::SetMayPass(true);
}

}  // namespace

void ServeInterrupts() {
  const nb::module_ signal = nb::module_::import_("_signal");
  get_handler = nb::getattr(signal, "getsignal").release().ptr();
  default_handler = nb::getattr(signal, "default_int_handler").release().ptr();
  main_thread = nb::cast<pthread_t>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, InChild);
  Interrupts::SetHooks({Watch, Serve});
}

}  // namespace tfn::python

// Threads that serve the library for as long as the process lives.

#ifndef CORE_THREADS_BACKGROUND_H_
#define CORE_THREADS_BACKGROUND_H_

#include <functional>

namespace tfn {

// The thread leaves all signals to the application's. Throws std::system_error
// if the system refuses it.
void StartInBackground(std::function<void()> work);

}  // namespace tfn

#endif  // CORE_THREADS_BACKGROUND_H_

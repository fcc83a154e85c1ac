// The two views of a profile.

#ifndef CORE_RUNTIME_INSPECT_PROFILE_REPORT_H_
#define CORE_RUNTIME_INSPECT_PROFILE_REPORT_H_

#include <cstddef>
#include <string>

#include "core/runtime/inspect/profile.h"

namespace tfn {

inline constexpr size_t kUsualTableRows = 20;

// Where the time went, by kernel and by source line. Each list has its `rows`
// dearest, and then the sum of the rest.
std::string ProfileTable(const Profile& profile, size_t rows = kUsualTableRows);

// The events in Chrome's trace-event JSON, which Perfetto opens.
std::string ProfileTimeline(const Profile& profile);

}  // namespace tfn

#endif  // CORE_RUNTIME_INSPECT_PROFILE_REPORT_H_

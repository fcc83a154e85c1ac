#ifndef CORE_VERSION_H_
#define CORE_VERSION_H_

namespace tfn {

// The release, such as "1.2.3".
const char* Version();

}  // namespace tfn

#endif  // CORE_VERSION_H_

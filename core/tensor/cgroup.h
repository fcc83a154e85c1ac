// Where Linux keeps the limits on this process's resources.

#ifndef CORE_TENSOR_CGROUP_H_
#define CORE_TENSOR_CGROUP_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tfn {

// The folders of the process's cgroups for a controller, such as "cpu", and of
// all groups above them, in both versions of the hierarchy. Some may not exist.
std::vector<std::string> CgroupFolders(
    std::string_view controller,
    const std::string& membership = "/proc/self/cgroup",
    const std::string& root = "/sys/fs/cgroup");

// The most bytes of memory and swap together that a process in these groups may
// use. `memory` and `swap` are what the machine has.
size_t MemoryAllowedBy(const std::vector<std::string>& folders, size_t memory,
                       size_t swap);

}  // namespace tfn

#endif  // CORE_TENSOR_CGROUP_H_

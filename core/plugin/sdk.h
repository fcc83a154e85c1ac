// The C++ SDK for plugins. A backend derives from Device and Executable and
// reports failures by throwing; its entry point is then
//
//   const tfn_plugin* tfn_plugin_init(const tfn_host* host) {
//     return tracefn::sdk::MakePlugin(host, "mine", [] {
//       tracefn::sdk::Devices devices;
//       devices.push_back(std::make_unique<MyDevice>());
//       return devices;
//     });
//   }
//
// The contracts are those of abi.h. Only the standard library is needed.

#ifndef CORE_PLUGIN_SDK_H_
#define CORE_PLUGIN_SDK_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tracefn::sdk {

// Leads to a node: its origin, then a region's index and a node's origin for
// each level of nesting.
using NodePath = std::vector<int32_t>;

// A failure with a status. Of other exceptions, std::bad_alloc becomes
// TFN_RESOURCE_EXHAUSTED and the rest TFN_INTERNAL.
class Error : public std::runtime_error {
 public:
  Error(tfn_status status, const std::string& message, NodePath path = {})
      : std::runtime_error(message), status_(status), path_(std::move(path)) {}

  tfn_status status() const { return status_; }
  const NodePath& path() const { return path_; }

  // Puts the way to the enclosing node or region in front of the path.
  void Nest(std::span<const int32_t> outer) {
    path_.insert(path_.begin(), outer.begin(), outer.end());
  }

 private:
  tfn_status status_;
  NodePath path_;
};

// The arguments of one run.
class Call {
 public:
  Call(const tfn_call& call, tfn_error* error) : call_(call), error_(error) {}

  const tfn_argument& input(size_t i) const { return At(call_.inputs, i); }
  const tfn_argument& output(size_t i) const { return At(call_.outputs, i); }

  // Read it atomically.
  const int32_t* cancel_flag() const { return call_.cancel; }
  // Whether to call MustStop. Any thread may ask.
  bool is_interrupted() const {
    return __atomic_load_n(call_.cancel, __ATOMIC_RELAXED) != 0;
  }
  // False unless the run is interrupted. See tfn_host.must_stop.
  bool MustStop() const;

  // Whether the host wants timings. If so, finish the run and add them.
  bool profiling() const {
    return call_.struct_size > offsetof(tfn_call, profile) &&
           call_.profile != nullptr;
  }
  // See tfn_host.add_timing. Does nothing unless profiling.
  void AddTiming(const std::string& kernel, std::span<const int32_t> path,
                 int64_t start_ns, int64_t duration_ns) const;

  // See tfn_host.reserve_list. Throws if the host cannot.
  void ReserveList(tfn_list* list, int64_t capacity) const;

 private:
  const tfn_argument& At(const tfn_argument* array, size_t i) const {
    return *reinterpret_cast<const tfn_argument*>(
        reinterpret_cast<const char*>(array) + i * call_.argument_stride);
  }

  const tfn_call& call_;
  tfn_error* error_;
};

// Where a buffer of a TFN_DEVICE_HOST_MEMORY device starts.
inline std::byte* HostAddress(tfn_buffer buffer) {
  return static_cast<std::byte*>(buffer.handle) + buffer.offset;
}

class Executable {
 public:
  virtual ~Executable() = default;

  // Gives a ticket, or 0 if the run is done. Several threads may call at once.
  virtual uint64_t Run(const Call& call) const = 0;
  virtual std::string Describe() const = 0;
  // See tfn_plugin.kept_bytes.
  virtual size_t KeptBytes() const noexcept { return 0; }
};

class Device {
 public:
  // See tfn_device_info.
  struct Info {
    std::string type;
    std::string description;
    uint32_t flags = 0;
  };

  // See tfn_host.add_figure.
  struct Figure {
    int32_t kind = TFN_FIGURE_LIMIT;
    std::string name;
    int64_t value = 0;
  };

  explicit Device(Info info) : info_(std::move(info)) {}
  virtual ~Device() = default;

  const Info& info() const { return info_; }

  // Null to claim the node, or else the reason, as a string literal. The SDK
  // itself refuses the primitives and dtypes that it does not know, and an IF
  // or WHILE that holds a refused node.
  virtual const char* Refusal(const Program& program,
                              const Node& node) const = 0;
  // Is asked in place of Refusal about a composite. Override it to claim some
  // by their Node::name.
  virtual const char* CompositeRefusal(const Program& program,
                                       const Node& node) const {
    return "the plugin has no kernel for this composite";
  }
  // An Error with TFN_UNIMPLEMENTED refuses the program after all.
  virtual std::unique_ptr<Executable> Compile(Program program,
                                              std::span<int32_t> sharing) = 0;

  virtual std::vector<Figure> Figures() const { return {}; }
  virtual void Wait(uint64_t ticket) {}
  virtual void ForgetWeight(uint64_t weight_id) noexcept {}

  // A device without TFN_DEVICE_HOST_MEMORY overrides these five.
  virtual void* Allocate(size_t bytes);
  virtual void Deallocate(void* handle) noexcept {}
  virtual void Upload(const void* from, tfn_buffer to, size_t bytes);
  virtual void Download(tfn_buffer from, void* to, size_t bytes);
  virtual void Copy(tfn_buffer from, tfn_buffer to, size_t bytes);

 private:
  Info info_;
};

using Devices = std::vector<std::unique_ptr<Device>>;

// Gives the table for tfn_plugin_init to return. `make_devices` runs when the
// host first asks for them, and throws to say what is missing. One library
// holds one plugin.
const tfn_plugin* MakePlugin(const tfn_host* host, const char* name,
                             Devices (*make_devices)());

// See tfn_host.thread_count. It is 1 until MakePlugin has been called.
int HostThreadCount();

}  // namespace tracefn::sdk

#endif  // CORE_PLUGIN_SDK_H_

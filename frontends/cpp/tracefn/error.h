// The one exception that tracefn throws.

#ifndef TRACEFN_ERROR_H_
#define TRACEFN_ERROR_H_

#include <stdexcept>
#include <string>

namespace tracefn {

// The numbers are those of tf.errors and of gRPC.
enum class ErrorCode {
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kOutOfRange = 11,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
};

// What your own code throws, while it is traced or called back, is never turned
// into one of these: it reaches you as itself.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message)
      : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace tracefn

#endif  // TRACEFN_ERROR_H_

// Devices never see a complex dtype. A program's complex inputs and outputs are
// run as the reals that have the same bytes.

#ifndef CORE_RUNTIME_COMPLEX_BOUNDARY_H_
#define CORE_RUNTIME_COMPLEX_BOUNDARY_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/runtime/executable.h"

namespace tfn::runtime {

class ComplexBoundary {
 public:
  // Gives each complex value of a program that RemoveComplex has rewritten its
  // StoredType. Null if there is none.
  static std::unique_ptr<ComplexBoundary> TakeFrom(Program& program);

  // Calls `run`, which fills `outputs`, on views of the inputs. It copies no
  // elements, and what is given can still be updated in place.
  absl::Status Run(
      absl::Span<const Argument> inputs, absl::Span<Tensor> outputs,
      absl::FunctionRef<absl::Status(absl::Span<const Argument>)> run) const;

 private:
  struct Crossing {
    size_t position;
    Type type;
    Type stored;
  };

  std::vector<Crossing> inputs_;
  std::vector<Crossing> outputs_;
};

}  // namespace tfn::runtime

#endif  // CORE_RUNTIME_COMPLEX_BOUNDARY_H_

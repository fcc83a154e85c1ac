// Rows for the ops that make dense and sparse tensors of ragged ones.

#include "core/autodiff/gradient_cases.h"

namespace tfn::gradient_cases {
namespace {

void AddRagged(Cases& cases) {
  cases.push_back({"RaggedTensorToTensor", {{5, 2}, {2}}, [](X x) {
                     const std::vector<std::string> kinds = {"ROW_SPLITS"};
                     return Apply("RaggedTensorToTensor",
                                  {Ints({3}, {4, 2, -1}), x[0], x[1],
                                   Ints({4}, {0, 3, 3, 5})},
                                  {{"row_partition_types", kinds}});
                   }});
  cases.push_back(
      {"RaggedTensorToSparse", {{3, 2}}, [](X x) {
         return Nth(
             ApplyN("RaggedTensorToSparse", {Ints({3}, {0, 1, 3}), x[0]}), 1);
       }});
}

const Table kTable(AddRagged);

}  // namespace
}  // namespace tfn::gradient_cases

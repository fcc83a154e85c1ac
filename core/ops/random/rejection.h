// Samplers that reject some candidates, and so take a varying number of random
// words. They take the words that TensorFlow's kernels for the CPU take, and so
// give the same numbers. Each is a composite that has only a reference kernel.

#ifndef CORE_OPS_RANDOM_REJECTION_H_
#define CORE_OPS_RANDOM_REJECTION_H_

#include "core/ops/random/stateless.h"
#include "core/program/program_builder.h"

namespace tfn {

// `type` is that of the result. Its shape ends with the broadcast shape of the
// parameters. Where those are outside their domain, a sample is NaN, or 0 as an
// integer.
Term SampleTruncatedNormal(StreamTerms stream, const Type& type);
Term SampleGamma(StreamTerms stream, const Type& type, Term alpha);
Term SamplePoisson(StreamTerms stream, const Type& type, Term rate);
Term SampleBinomial(StreamTerms stream, const Type& type, Term counts,
                    Term probs);

}  // namespace tfn

#endif  // CORE_OPS_RANDOM_REJECTION_H_

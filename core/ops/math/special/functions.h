// Special functions, in element-wise primitives. Operands are float32 or
// float64, of one dtype, and broadcast against each other. Functions of several
// operands compute in float64, since their terms cancel.

#ifndef CORE_OPS_MATH_SPECIAL_FUNCTIONS_H_
#define CORE_OPS_MATH_SPECIAL_FUNCTIONS_H_

#include "core/program/program_builder.h"

namespace tfn::special {

Term LogGamma(Term x);
Term Digamma(Term x);
Term Polygamma(Term n, Term x);
Term Zeta(Term x, Term q);

Term Erfinv(Term x);
Term Ndtri(Term p);

// Of the order 0 or 1. If `is_scaled`, times exp(-|x|).
Term BesselI(int order, bool is_scaled, Term x);
// Likewise, times exp(x).
Term BesselK(int order, bool is_scaled, Term x);
Term BesselJ(int order, Term x);
Term BesselY(int order, Term x);

Term Dawson(Term x);
Term Expint(Term x);
Term Fresnel(bool is_sine, Term x);
Term Spence(Term x);

Term Igamma(Term a, Term x);
Term Igammac(Term a, Term x);
Term IgammaGradA(Term a, Term x);
// How the quantile `x` of a gamma distribution moves with its shape `a`.
Term GammaQuantileGradA(Term a, Term x);
Term Betainc(Term a, Term b, Term x);

}  // namespace tfn::special

#endif  // CORE_OPS_MATH_SPECIAL_FUNCTIONS_H_

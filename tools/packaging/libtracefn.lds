/* The functions of namespace tracefn, and the types and virtual tables of its classes. */
{ global: _ZN7tracefn*; _ZNK7tracefn*; _ZN[RO]7tracefn*; _ZNK[RO]7tracefn*; _ZT[ISV]N7tracefn*; local: *; };

"""The functions of dense tensors, for ragged ones. Each takes the arguments of its builder."""

"""Numerics of mixed models: one sparse Cholesky factor, and the densities built on it."""

"""The collapsed Gibbs sampler of a mixture of regressions over sources."""

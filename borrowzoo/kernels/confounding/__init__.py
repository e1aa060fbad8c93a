"""Fused log-likelihoods and gradients of the confounding models."""

"""Sums of trees, smooth terms and error mixtures, and the Gibbs sweep over them."""

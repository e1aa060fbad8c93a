"""Statistics of the draws of any model."""

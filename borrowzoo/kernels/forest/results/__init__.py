"""What is computed from the draws of a forest model."""

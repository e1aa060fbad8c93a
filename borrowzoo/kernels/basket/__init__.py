"""The weights of a basket trial's exchangeability matrices: enumerated, or sampled."""

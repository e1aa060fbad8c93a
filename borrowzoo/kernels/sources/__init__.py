"""Numerics that the models of one parameter a source share."""

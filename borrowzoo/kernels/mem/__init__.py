"""Exact multisource exchangeability: one integral over the shared parameter."""

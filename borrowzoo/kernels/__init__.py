"""NumPy and numba numerics, free of PyMC and pandas."""

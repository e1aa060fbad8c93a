"""A least error SD, so that trees cannot explain a few extreme outcomes away.

Under normal errors it pays the trees to give each huge cost a leaf of its own. What is left looks
precise, although those few rows decide the arm's mean.
"""

import numpy as np

FAR = 4.0  # residual SDs, which a normal error exceeds in one row of 16,000


def outlying_sd(y: np.ndarray, features: np.ndarray) -> float:
    """The part of the residual SD that is owed to far outliers from a linear model.

    `features` is (feature, row), and includes the constant.
    """
    if len(y) <= len(features):
        return 0.0
    design = features.T.astype(float)
    squares = (y - design @ np.linalg.lstsq(design, y)[0]) ** 2
    return float(np.sqrt(squares[squares > FAR**2 * squares.mean()].sum() / len(y)))

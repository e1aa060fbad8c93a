"""Coordinates that straighten the ridge on which a long table holds the posterior.

The table pins the unadjusted coefficients b, while a small supplement leaves the confounders'
parameters loose. The outcome's coefficients must then follow a narrow, curved ridge, on which NUTS
diverges. Shifting them by a function of the other parameters alone has a Jacobian of one.
"""

from collections.abc import Callable

import numpy as np

#: A position's b, and what carries a gradient by b back to that position
type Implied = Callable[[np.ndarray], tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]]


class Ridge:
    """The shift for positions whose first entries are the coefficients of b's own terms."""

    def __init__(self, implied: Implied, mode: np.ndarray) -> None:
        self.implied, self.mode = implied, mode
        self.level, pull_back = implied(mode)
        self.count = len(self.level)
        jacobian = np.array([pull_back(row) for row in np.eye(self.count)])
        self.inverse = np.linalg.inv(jacobian[:, : self.count])
        self.tangent = -self.inverse @ jacobian[:, self.count :]

    def bend(self, straight: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The model's position, and what carries a gradient by it back to `straight`."""
        count, others = self.count, straight[self.count :]
        along = self.mode[:count] + self.tangent @ (others - self.mode[count:])
        level, pull_back = self.implied(np.concatenate([along, others]))
        position = straight.copy()
        position[:count] -= self.inverse @ (level - self.level)

        def carry(gradient: np.ndarray) -> np.ndarray:
            through = pull_back(gradient[:count] @ self.inverse)
            gradient[count:] -= through[count:] + through[:count] @ self.tangent
            return gradient

        return position, carry

"""The symmetric exchangeability model of a basket trial."""

from .factory import BasketMEM

__all__ = ["BasketMEM"]

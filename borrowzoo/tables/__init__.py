"""The one place where users' tables are read, cleaned and checked."""

from .encoding import Encoding
from .labels import Label, Labels, find_level
from .table import Table, as_frame

__all__ = ["Encoding", "Label", "Labels", "Table", "as_frame", "find_level"]

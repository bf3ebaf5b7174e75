"""A loader whose batches are filled in Ray's actors, on any machines of a cluster."""

from ._loader import Loader

__all__ = ["Loader"]

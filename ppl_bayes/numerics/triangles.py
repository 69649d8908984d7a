"""Triangular factors, which hold what the normal equations would without squaring the errors."""

import numpy as np

from . import Array


def triangle(*blocks: Array) -> Array:
    """Give the square R factor of some blocks of rows, stacked."""
    width = blocks[0].shape[-1]
    shape = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    rows = [np.broadcast_to(b, shape + b.shape[-2:]) for b in (*blocks, np.zeros((width, width)))]
    return np.linalg.qr(np.concatenate(rows, axis=-2), mode="r")


def beside(matrix: Array, column: Array) -> Array:
    """Append one entry to the last axis, as a column to a matrix, broadcasting the rest."""
    shape = np.broadcast_shapes(matrix.shape[:-1], column.shape)
    parts = (
        np.broadcast_to(matrix, (*shape, matrix.shape[-1])),
        np.broadcast_to(column, shape)[..., None],
    )
    return np.concatenate(parts, axis=-1)


def log_determinant(triangular: Array) -> Array:
    """Give the log of the size of a triangular matrix's determinant."""
    return np.log(np.abs(np.diagonal(triangular, axis1=-2, axis2=-1))).sum(axis=-1)

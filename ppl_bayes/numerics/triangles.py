"""Triangular factors, which hold what the normal equations would without squaring the errors."""

from math import prod

import numpy as np

from . import Array

_MANY = 50  # members, for which it pays to look for a design that they share


def alike(matrices: Array) -> Array:
    """Give one matrix for a batch in which all are the same, as planned studies' designs are."""
    if matrices.ndim == 2 or not matrices.size:
        return matrices
    first = matrices[(0,) * (matrices.ndim - 2)]
    return first if (matrices == first).all() else matrices


def triangle(*blocks: Array) -> Array:
    """Give the square R factor of some blocks of rows, stacked."""
    width = blocks[0].shape[-1]
    shape = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    if prod(shape) >= _MANY:
        designs = [alike(block[..., :-1]) for block in blocks]
        if all(design.ndim == 2 for design in designs):
            columns = [np.broadcast_to(b[..., -1], shape + b.shape[-2:-1]) for b in blocks]
            return _with_one_design(np.concatenate(designs), np.concatenate(columns, axis=-1))
    rows = [np.broadcast_to(b, shape + b.shape[-2:]) for b in (*blocks, np.zeros((width, width)))]
    return np.linalg.qr(np.concatenate(rows, axis=-2), mode="r")


def _with_one_design(design: Array, responses: Array) -> Array:
    """Give the factors of a batch whose members differ only in their last column."""
    rows, size = design.shape
    turn, top = np.linalg.qr(np.concatenate([design, np.zeros((size, size))]), mode="complete")
    turned, r = responses @ turn[:rows], np.zeros((*responses.shape[:-1], size + 1, size + 1))
    r[..., :-1, :-1], r[..., :-1, -1] = top[:size], turned[..., :size]
    r[..., -1, -1] = np.sqrt(np.vecdot(turned[..., size:], turned[..., size:]))
    return r


def solved(triangular: Array, vectors: Array) -> Array:
    """Solve upper triangular systems, a whole batch at each step."""
    found = np.array(np.broadcast_arrays(vectors, triangular[..., 0])[0], float)
    for i in reversed(range(found.shape[-1])):
        known = np.einsum("...j,...j", triangular[..., i, i + 1 :], found[..., i + 1 :])
        found[..., i] = (found[..., i] - known) / triangular[..., i, i]
    return found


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

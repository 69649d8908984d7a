"""Arrays whose first axis lists rows, and whose other axes are a batch's."""

from math import prod

import numpy as np

from . import Array, Shape

MEMBERS_AT_ONCE = 8192  # so that the working arrays stay in the cache


def pick(rows: Array, index: Array) -> Array:
    """Give ``rows[index]`` along the first axis, separately for each member of the batch."""
    return np.take_along_axis(rows, np.asarray(index)[None], axis=0)[0]


def first_true(flags: Array) -> Array:
    """List the rows at which ``flags`` is true, padded to one length with rows where it is not."""
    return np.argsort(~flags, axis=0, kind="stable")[: flags.sum(axis=0).max(initial=0)]


def lead(values: Array, ndim: int) -> Array:
    """Keep the first axis first, and make room after it for a batch with ``ndim`` axes."""
    values = np.asarray(values)
    return values.reshape(len(values), *[1] * (ndim + 1 - values.ndim), *values.shape[1:])


def rows_of(blocks: list[Array]) -> Array:
    """Join blocks of rows whose batch axes broadcast."""
    ndim = max(np.ndim(block) for block in blocks) - 1
    blocks = [lead(block, ndim) for block in blocks]
    shape = np.broadcast_shapes(*(block.shape[1:] for block in blocks))
    return np.concatenate([np.broadcast_to(block, (len(block), *shape)) for block in blocks])


def numbered(shape: Shape) -> Array:
    """Give each member of a batch its flat position."""
    return np.arange(prod(shape)).reshape(shape)


def chunks(shape: Shape, size: int = MEMBERS_AT_ONCE) -> list[Array]:
    """Divide a batch's flat positions into runs."""
    return [np.arange(i, min(i + size, prod(shape))) for i in range(0, prod(shape), size)]

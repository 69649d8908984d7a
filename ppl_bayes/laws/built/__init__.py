"""Laws that are built from others: mixed, mapped, compared, or weighed by a likelihood."""

"""Recognise other libraries' objects."""

import sys


def is_a(value: object, module: str, name: str) -> bool:
    """Test for another library's type without paying to import that library."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))

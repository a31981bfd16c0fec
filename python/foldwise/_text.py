"""Converts Python values to the names that foldwise uses, and names to text that is safe to print."""

import decimal
import math
import re

CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def unwrap_scalar(value: object) -> object:
    """Convert a NumPy scalar to the equal built-in one. Other values are unchanged."""
    return value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else value


def format_label(value: object) -> str:
    """Return the name of a column, class or category. Numbers are spelled as the binary spells them."""
    match unwrap_scalar(value):
        case float(number) if math.isfinite(number):
            return str(int(number)) if number.is_integer() else format(decimal.Decimal(repr(number)), "f")
        case bytes(encoded):
            return encoded.decode(errors="backslashreplace")
        case other:
            return str(other)


def escape_control_characters(text: str) -> str:
    """Spell out every control character but the line feed."""
    return CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)

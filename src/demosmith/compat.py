"""What Python 3.10 lacks."""

import sys

if sys.version_info >= (3, 11):
    from enum import StrEnum as StrEnum
    from typing import Self as Self
else:
    from enum import Enum

    from typing_extensions import Self as Self

    class StrEnum(str, Enum):
        __str__ = str.__str__
        __format__ = str.__format__

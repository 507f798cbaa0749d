# SPDX-License-Identifier: GPL-3.0-or-later
"""Like hosts say the same things. Ten thousand copies would fill the memory, and working through each takes long."""

import marshal
from collections.abc import Callable
from typing import Any, TypeVar

_Value = TypeVar("_Value")
_Result = TypeVar("_Result")
# In later versions the bytes also depend on which objects are shared already.
_MARSHAL_VERSION = 2


class Pool:
    def __init__(self) -> None:
        self._values: dict[bytes, Any] = {}
        self._results: dict[tuple[object, bytes], Any] = {}

    def share(self, value: _Value) -> _Value:
        """The first that was equal to it."""
        first: _Value = self._values.setdefault(_content(value), value)
        return first

    def result(self, function: Callable[[_Value], _Result], value: _Value) -> _Result:
        """Worked out once for equal values, and shared."""
        key = function, _content(value)
        if key not in self._results:
            self._results[key] = self.share(function(value))
        result: _Result = self._results[key]
        return result


def _content(value: Any) -> bytes:
    return marshal.dumps(value, _MARSHAL_VERSION)

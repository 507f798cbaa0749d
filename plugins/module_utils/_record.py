# SPDX-License-Identifier: GPL-3.0-or-later
"""The envelope that every record has, whether a host or the controller makes it."""

import os
import time
from typing import Any, Dict, Optional

FORMAT = 1


def timestamp(seconds: Optional[float] = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() if seconds is None else seconds))


def new_record(kind: str, run: str, **fields: Any) -> Dict[str, Any]:
    return dict(format=FORMAT, kind=kind, id=os.urandom(12).hex(), run=run, time=timestamp(), **fields)

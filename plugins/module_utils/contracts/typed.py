"""TypedDict for every Python that a host may have, and the type of JSON that nobody has looked at yet."""

import sys
from typing import Any, Dict

if sys.version_info >= (3, 8):
    from typing import TypedDict
else:

    class TypedDict(dict):
        """Python 3.6 has none. At run time such a value is a plain dict anyway."""

        def __init_subclass__(cls, total=True):
            pass


# Only for what comes from outside: a file just read, a module's arguments, a site's own data.
Json = Dict[str, Any]

__all__ = ["Json", "TypedDict"]

"""The errors that an admin can act on, and a short description of those that nobody expected."""

import os
import traceback


class ClusterError(Exception):
    """Something that the admin can act on. The message is one sentence, and no traceback is shown."""


class UsageError(ClusterError):
    """The admin asked for something that makes no sense."""


def unexpected(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:300]


def raised_at(error: BaseException) -> str:
    """The file and line that raised the error."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{os.path.basename(place.filename)}:{place.lineno}"

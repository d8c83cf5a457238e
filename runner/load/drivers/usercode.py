"""A user's Python file that has travelled in a plan."""

import functools
import sys
import traceback
import types
from pathlib import Path


@functools.cache  # so that the entries of a `mix` share one file's variables
def module_of(code: bytes, origin: str) -> types.ModuleType:
    """Run the file. The modules beside it can be imported only on a machine that has them."""
    if (folder := str(Path(origin).parent)) not in sys.path:
        sys.path.append(folder)
    name = f"runner_user_{Path(origin).stem}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = origin
    exec(compile(code, origin, "exec"), module.__dict__)
    return module


def place_of(error: BaseException, origin: str) -> str:
    """Such as ` (client.py:12)`, for the end of a message: the last line of the file that `error` passed."""
    lines = [n for frame, n in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == origin]
    return f" ({Path(origin).name}:{lines[-1]})" if lines else ""

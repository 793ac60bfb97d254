"""The versions of installed packages."""

import platform
from functools import cache
from importlib.metadata import version


@cache
def get_software_versions() -> dict[str, str]:
    """Return the versions of liketree, its numerical libraries and Python, by name."""
    libraries = {name: version(name) for name in ("liketree", "numpy", "scipy", "numba", "pandas")}
    return libraries | {"Python": platform.python_version()}

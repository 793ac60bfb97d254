"""Signatures of functions whose annotations may name types that are not imported at run time."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature of `function`, with undefined annotations as forward references."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)

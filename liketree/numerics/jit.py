"""Decorators that compile functions with numba and cache the machine code on disk."""

import annotationlib
import hashlib
import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from llvmlite import ir
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

from liketree.numerics.private_interfaces import (
    create_signal_deferring_dispatcher,
    override_cache_directory,
    register_compilation_callback,
)

Array = NDArray[Any]

# Reassociation lets sums vectorize. The other fast-math flags would assume no NaN or infinity.
_ARITHMETIC_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_JIT_OPTIONS: dict[str, Any] = _ARITHMETIC_OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}
_SCALAR_ANNOTATIONS = ("None", "bool", "int", "float")

_compiled_functions: list[object] = []  # these references keep the ids below unique
_source_directories_by_id: dict[int, frozenset[Path]] = {}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` in nopython mode on its first call, and cache the code on disk.

    The compiled function releases the GIL, and can be called from Python and from compiled code.

    Args:
        function: The function to compile. Unless its return annotation is `None`, `bool`, `int` or
            `float`, each call from Python defers signals, which takes a few microseconds.

    Returns:
        The numba dispatcher.
    """
    annotations = annotationlib.get_annotations(function, format=annotationlib.Format.STRING)
    returns_scalar = annotations.get("return") in _SCALAR_ANNOTATIONS
    create_dispatcher = numba.njit if returns_scalar else create_signal_deferring_dispatcher
    dispatcher = _compile_with_cache(function, partial(create_dispatcher, function, **_JIT_OPTIONS))
    _record_sources(dispatcher, function)
    return cast(Function, dispatcher)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Register `function` to be compiled and inlined into the compiled functions that call it.

    Returns:
        `function` itself. A call from Python is not compiled, and cannot use `lanes`.
    """
    _record_sources(function, function)
    return cast(Function, register_jitable(forceinline=True, **_JIT_OPTIONS)(function))


def template[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a higher-order function. numba can cache its callers only because it is inlined."""
    return cast(Function, numba.njit(inline="always", **_JIT_OPTIONS)(function))


def by_type(functions: Mapping[type, Callable[..., Any]]) -> Callable[..., Any]:
    """Create a function that dispatches on the class of its first argument, a named tuple.

    Args:
        functions: The implementation for each named tuple class.

    Returns:
        A function for Python and for compiled code, where dispatch occurs at compile time.
    """

    def dispatch_call(data: Any, *arguments: Any) -> Any:
        return functions[type(data)](data, *arguments)

    @overload(dispatch_call, jit_options=_JIT_OPTIONS, strict=False)
    def select_implementation(data: Any, *_: Any) -> Any:
        function = functions[data.instance_class]
        return lambda data, *arguments: function(data, *arguments)

    return dispatch_call


def compile_callback(function: Callable[[Any], None], argument_type: Any) -> Any:
    """Compile `function` now, as a C callback whose `address` kernels pass to `invoke_callback`."""

    def create_callback(cache: bool) -> Any:
        return numba.cfunc(numba.void(argument_type), cache=cache, **_ARITHMETIC_OPTIONS)(function)

    return _compile_with_cache(function, create_callback)


@intrinsic
def invoke_callback(_typing_context: Any, address: Any, argument: Any) -> Any:
    """Call the callback at `address` with `argument`. One compiled caller serves all callbacks."""

    def emit_call(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        address_value, argument_value = values
        function_type = ir.FunctionType(context.get_value_type(numba.void), [argument_value.type])
        function_pointer = builder.inttoptr(address_value, function_type.as_pointer())
        return builder.call(function_pointer, [argument_value])

    return numba.void(address, argument), emit_call


def _compile_with_cache(function: Callable[..., Any], create_compiled: Callable[..., Any]) -> Any:
    """Return `create_compiled(cache=True)`, with a cache directory specific to the source code.

    numba detects edits only in a function's own file, but kernels call across files. A directory
    that is named by the hash of all those files cannot hold stale code.
    """
    source_hash = _hash_sources(_find_source_directories(function))
    try:
        with override_cache_directory(platformdirs.user_cache_dir("liketree"), source_hash):
            return create_compiled(cache=True)
    except RuntimeError:  # no cache directory is writable, so every process compiles
        return create_compiled(cache=False)


def _record_sources(compiled: object, function: Callable[..., Any]) -> None:
    _compiled_functions.append(compiled)
    _source_directories_by_id[id(compiled)] = _find_source_directories(function)


def _find_source_directories(function: Callable[..., Any]) -> frozenset[Path]:
    """Return the directories whose sources can affect the machine code of `function`.

    They are this package, its own, and those of the kernels, helpers and named tuples that its
    module imports.
    """
    directories = {Path(__file__).parent, Path(inspect.getfile(function)).parent}
    for value in function.__globals__.values():
        directories.update(_source_directories_by_id.get(id(value), ()))
        if isinstance(value, type) and issubclass(value, tuple):
            source_path = getattr(sys.modules.get(value.__module__), "__file__", None)
            directories.update([Path(source_path).parent] if source_path else [])
    return frozenset(directories)


@cache
def _hash_sources(directories: frozenset[Path]) -> str:
    paths = sorted(path for directory in directories for path in directory.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def _report_compilation(dispatcher: Any) -> None:
    if id(dispatcher) in _source_directories_by_id:
        _print_compilation_message()


@cache  # once for each process
def _print_compilation_message() -> None:
    message = "liketree: compiling for first use, which takes up to half a minute."
    print(message, file=sys.stderr, flush=True)


register_compilation_callback(_report_compilation)

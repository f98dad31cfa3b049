"""Compiles kernels to machine code, and caches that code on disk. All of Numba's options are set here.

Numba would optimise and emit every helper by itself, and then again inside each caller. Here a helper only becomes LLVM
code, and a kernel is linked with all of its helpers and optimised once.

Numba's own cache misses edits to helpers in other files, and trusts a damaged file. Here a file's name is a hash of all
the source that its code comes from, and the file starts with a checksum.
"""

import hashlib
import marshal
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core import caching, cgutils, codegen, compiler, compiler_lock, registry, serialize
from numba.core.runtime import rtsys
from numba.core.typing import templates
from numba.extending import lower_builtin

from simcore.log import log, untimed
from simcore.runtime.outputs import cache_home

Function = Callable[..., Any]
_CHECKSUM_BYTES = 32
_IMPORT = re.compile(rb"^from (simcore(?:_fallback|\.kernels|\.catalog)[.\w]*) import \(?([\w, ]*)", re.M)


def device_function(function: Function) -> Any:
    """Mark a helper that only kernels call. Every argument must be given by position."""

    class Template(templates.AbstractTemplate):
        key = function

        def generic(self, argument_types: Any, keywords: Any) -> Any:
            return None if keywords else _translate(function, tuple(map(types.unliteral, argument_types))).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = _translate(function, signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    templates.infer_global(function, types.Function(Template))
    return function


@compiler_lock.global_compiler_lock
def compile_to_address(
    function: Function, argument_types: Sequence[Any], *, variant: str = "", packed: bool = False
) -> int:
    """Compile or load a function that returns nothing, and return its address as a C function.

    `variant` tells closures of one function apart. With `packed`, it takes all arguments but the first in a struct.
    """
    symbol = make_cache_key(function, _target_context(), (variant, *map(str, argument_types)))
    if not _loader().get_function_address(symbol):
        code = read_cached_code(symbol)
        if code is None:
            with untimed():
                code = _emit_machine_code(function, argument_types, symbol, packed)
                write_cached_code(symbol, code)
        _loader().add_object_file(llvm.ObjectFileRef.from_data(code))
        _loader().finalize_object()
    return int(_loader().get_function_address(symbol))


def compile_parallel(function: Function) -> Any:
    """Compile a function with a `prange` loop, and cache it beside the kernels."""
    compiled: Any = numba.njit(parallel=True, nogil=True, error_model="numpy")(function)
    compiled._cache = DispatcherCache(function)
    return compiled


class _Unoptimised(codegen.JITCodeLibrary):
    """A code library that only collects and links LLVM code."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Leave this to `_emit_machine_code`."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _target_context() -> Any:
    return registry.cpu_target.target_context


@cache
def _translate(function: Function, argument_types: tuple[Any, ...]) -> Any:
    """Return Numba's translation of the function to LLVM code, for these argument types."""
    flags: Any = compiler.Flags()
    flags.error_model = "numpy"
    flags.nrt = False  # kernels allocate nothing, so threads share no reference count
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    library = _Unoptimised(_target_context().codegen(), function.__qualname__)
    typing = registry.cpu_target.typing_context
    return compiler.compile_extra(typing, _target_context(), function, argument_types, None, flags, {}, library)


def _emit_machine_code(function: Function, argument_types: Sequence[Any], symbol: str, packed: bool) -> bytes:
    """Link the function with its helpers, optimise it, and return the object file."""
    _announce_once()
    callee = _translate(function, tuple(argument_types))
    library = _Unoptimised(_target_context().codegen(), symbol)
    library.add_ir_module(_make_entry_point(callee, symbol, packed))
    library.add_linking_library(callee.library)
    library.finalize()
    module = library._final_module
    machine = _target_machine()
    for item in (*module.functions, *module.global_variables):
        if not item.is_declaration and item.name != symbol:
            item.linkage = "internal"
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def _make_entry_point(callee: Any, symbol: str, packed: bool) -> ir.Module:
    """Return a C function that calls `callee`. If `packed`, it reads all arguments but the first from a struct."""
    context = _target_context()
    argument_types = callee.signature.args
    module = context.create_module(symbol)
    parameters = [context.get_value_type(argument_type) for argument_type in argument_types]
    if packed:
        parameters = [parameters[0], ir.LiteralStructType(parameters[1:]).as_pointer()]
    builder = ir.IRBuilder(ir.Function(module, ir.FunctionType(ir.VoidType(), parameters), symbol).append_basic_block())
    values = builder.function.args
    if packed:
        values = [values[0], *cgutils.unpack_tuple(builder, builder.load(values[1]), len(argument_types) - 1)]
    context.call_internal_no_propagate(builder, callee.fndesc, callee.signature, values)
    builder.ret_void()
    return module


@cache
def _target_machine() -> Any:
    """Return Numba's target without vector gathers: on AMD and on patched Intel processors plain loads are faster."""
    options: dict[str, Any] = {"opt": 3}
    _target_context().codegen()._customize_tm_options(options)
    if llvm.get_process_triple().startswith("x86") and llvm.llvm_version_info >= (17,):
        options["features"] += ",+prefer-no-gather,+prefer-no-scatter"
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**options)


@cache
def _loader() -> Any:
    """Return the LLVM engine that holds all loaded object files."""
    rtsys.initialize(_target_context())
    return llvm.create_mcjit_compiler(
        llvm.parse_assembly(""), llvm.Target.from_default_triple().create_target_machine()
    )


@cache
def _announce_once() -> None:
    log.info("Compiling kernels for this machine. Later runs reuse them.")


def make_cache_key(function: Callable[..., Any], context: Any, variant: object) -> str:
    """Return a file name that changes with the function's source, the variant, Python, Numba and the processor."""
    in_package = "." in (function.__module__ or "")
    function_hash = _source_hash(function.__module__) if in_package else marshal.dumps(function.__code__)
    sources = function_hash, _source_hash("simcore.kernels.jit.launcher")
    key = sources, function.__qualname__, variant, sys.version, numba.__version__, context.codegen().magic_tuple()
    return f"{function.__name__}_{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"


@cache
def _source_hash(module: str) -> bytes:
    """Return a hash of a module, and of the kernels and formulas that it imports."""
    package, *names = module.split(".")
    path = Path(str(import_module(package).__file__)).parent.joinpath(*names).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    digest = hashlib.sha256(source)
    for source_module, imported_names in _IMPORT.findall(source):
        for imported in (
            source_module,
            *(source_module + b"." + name for name in imported_names.split(b", ") if name.islower()),
        ):
            digest.update(_source_hash(imported.decode()))
    return digest.digest()


def _cache_folder() -> Path:
    chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    return (Path(chosen, "simcore") if chosen else cache_home()) / "kernels"


def read_cached_code(name: str) -> bytes | None:
    """Return the cached code of this name, or None if it is missing or damaged."""
    try:
        stored = (_cache_folder() / name).read_bytes()
    except OSError:
        return None
    checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return code if checksum == hashlib.sha256(name.encode() + code).digest() else None


def write_cached_code(name: str, code: bytes) -> None:
    """Cache the code atomically. If the folder cannot be written, warn and go on."""
    try:
        _cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_cache_folder()) as drafts:
            Path(drafts, name).write_bytes(hashlib.sha256(name.encode() + code).digest() + code)
            os.replace(Path(drafts, name), _cache_folder() / name)
    except OSError:
        _warn_once()


@cache
def _warn_once() -> None:
    log.warning("Cannot keep compiled kernels in %s. Set NUMBA_CACHE_DIR to a writable folder.", _cache_folder())


class DispatcherCache(caching.NullCache):
    """Keeps a function that Numba compiles in its usual way in the same cache as the kernels.

    This relies on private API, for the launcher's parallel loop alone. `njit(cache=True)` will not do: it writes beside
    the package, trusts a damaged file, and on loading imports all of Numba's compiler, which slows every start.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled function from the cache, or None."""
        # Numba's cache would first import all that it can compile, SciPy's LAPACK too. Running needs only this.
        rtsys.initialize(context)
        self._name = make_cache_key(self._function, context, str(signature))
        code = read_cached_code(self._name)
        return code and compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Cache the function that `load_overload` did not find."""
        write_cached_code(self._name, serialize.dumps(compiled._reduce()))

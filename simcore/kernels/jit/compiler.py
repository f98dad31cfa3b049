"""Compiled kernels, kept on disk.

Numba's own cache misses edits to helpers in other files, and trusts a damaged file. Here a file's name is a hash of
all that its code comes from, and the file starts with a hash of its content.

The one place for Numba's options, and for turning kernels into machine code.

Numba would optimise and emit every helper by itself, and then again inside each caller. Here a helper only becomes
LLVM code. A kernel is linked with all of its helpers, and optimised and emitted once.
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

_IMPORT = re.compile(rb"^from (simcore(?:_fallback|\.kernels|\.catalog)[.\w]*) import \(?([\w, ]*)", re.M)


@cache
def _source_hash(module: str) -> bytes:
    """Of a module, and of the kernels and formulas that it imports."""
    package, *names = module.split(".")
    path = Path(str(import_module(package).__file__)).parent.joinpath(*names).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    digest = hashlib.sha256(source)
    for home, listed in _IMPORT.findall(source):
        for imported in (home, *(home + b"." + name for name in listed.split(b", ") if name.islower())):
            digest.update(_source_hash(imported.decode()))
    return digest.digest()


def make_cache_key(function: Callable[..., Any], context: Any, variant: object) -> str:
    own = _source_hash(function.__module__) if "." in (function.__module__ or "") else marshal.dumps(function.__code__)
    sources = own, _source_hash("simcore.kernels.jit.launcher")
    key = sources, function.__qualname__, variant, sys.version, numba.__version__, context.codegen().magic_tuple()
    return f"{function.__name__}_{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"


def _folder() -> Path:
    chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    return (Path(chosen, "simcore") if chosen else cache_home()) / "kernels"


def read_cached_code(name: str) -> bytes | None:
    try:
        stored = (_folder() / name).read_bytes()
    except OSError:
        return None
    return stored[32:] if stored[:32] == hashlib.sha256(name.encode() + stored[32:]).digest() else None


def write_cached_code(name: str, code: bytes) -> None:
    try:
        _folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_folder()) as drafts:
            Path(drafts, name).write_bytes(hashlib.sha256(name.encode() + code).digest() + code)
            os.replace(Path(drafts, name), _folder() / name)
    except OSError:
        _warn_once()


@cache
def _warn_once() -> None:
    log.warning("Cannot keep compiled kernels in %s. Set NUMBA_CACHE_DIR to a writable folder.", _folder())


class DispatcherCache(caching.NullCache):
    """The same for a function that Numba compiles in its own way."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's cache would first import all that it can compile, SciPy's LAPACK too. Running needs only this.
        rtsys.initialize(context)
        self._name = make_cache_key(self._function, context, str(signature))
        code = read_cached_code(self._name)
        return code and compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        write_cached_code(self._name, serialize.dumps(compiled._reduce()))


Function = Callable[..., Any]


class _Unoptimised(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Left to `_machine_code`."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _context() -> Any:
    return registry.cpu_target.target_context


@cache
def _translated(function: Function, kinds: tuple[Any, ...]) -> Any:
    flags: Any = compiler.Flags()
    flags.error_model = "numpy"
    flags.nrt = False  # kernels allocate nothing, so threads share no reference count
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    library = _Unoptimised(_context().codegen(), function.__qualname__)
    typing = registry.cpu_target.typing_context
    return compiler.compile_extra(typing, _context(), function, kinds, None, flags, {}, library)


def device_function(function: Function) -> Any:
    """A function that only kernels call, with every argument given by position."""

    class Template(templates.AbstractTemplate):
        key = function

        def generic(self, kinds: Any, keywords: Any) -> Any:
            return None if keywords else _translated(function, tuple(map(types.unliteral, kinds))).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = _translated(function, signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    templates.infer_global(function, types.Function(Template))
    return function


def _entry(callee: Any, symbol: str, packed: bool) -> ir.Module:
    """A C function that calls `callee`. If `packed`, all arguments but the first lie in memory."""
    context, kinds = _context(), callee.signature.args
    module, given = context.create_module(symbol), [context.get_value_type(kind) for kind in kinds]
    if packed:
        given = [given[0], ir.LiteralStructType(given[1:]).as_pointer()]
    builder = ir.IRBuilder(ir.Function(module, ir.FunctionType(ir.VoidType(), given), symbol).append_basic_block())
    values = builder.function.args
    if packed:
        values = [values[0], *cgutils.unpack_tuple(builder, builder.load(values[1]), len(kinds) - 1)]
    context.call_internal_no_propagate(builder, callee.fndesc, callee.signature, values)
    builder.ret_void()
    return module


@cache
def _machine() -> Any:
    """Numba's target, without vector gathers: on AMD and on patched Intel processors plain loads are faster."""
    options: dict[str, Any] = {"opt": 3}
    _context().codegen()._customize_tm_options(options)
    if llvm.get_process_triple().startswith("x86") and llvm.llvm_version_info >= (17,):
        options["features"] += ",+prefer-no-gather,+prefer-no-scatter"
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**options)


def _machine_code(function: Function, kinds: Sequence[Any], symbol: str, packed: bool) -> bytes:
    _announce()
    callee = _translated(function, tuple(kinds))
    library = _Unoptimised(_context().codegen(), symbol)
    library.add_ir_module(_entry(callee, symbol, packed))
    library.add_linking_library(callee.library)
    library.finalize()
    module, machine = library._final_module, _machine()
    for each in (*module.functions, *module.global_variables):
        if not each.is_declaration and each.name != symbol:
            each.linkage = "internal"
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


@cache
def _loader() -> Any:
    rtsys.initialize(_context())
    return llvm.create_mcjit_compiler(
        llvm.parse_assembly(""), llvm.Target.from_default_triple().create_target_machine()
    )


@compiler_lock.global_compiler_lock
def compile_to_address(function: Function, kinds: Sequence[Any], *, variant: str = "", packed: bool = False) -> int:
    """Where a function that returns nothing lies, as C code. `variant` tells closures of one function apart."""
    symbol = make_cache_key(function, _context(), (variant, *map(str, kinds)))
    if not _loader().get_function_address(symbol):
        if (code := read_cached_code(symbol)) is None:
            with untimed():
                write_cached_code(symbol, code := _machine_code(function, kinds, symbol, packed))
        _loader().add_object_file(llvm.ObjectFileRef.from_data(code))
        _loader().finalize_object()
    return int(_loader().get_function_address(symbol))


def compile_parallel(function: Function) -> Any:
    compiled: Any = numba.njit(parallel=True, nogil=True, error_model="numpy")(function)
    compiled._cache = DispatcherCache(function)
    return compiled


@cache
def _announce() -> None:
    log.info("Compiling kernels for this machine. Later runs reuse them.")

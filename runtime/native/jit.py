"""`@kernel`, and the disk cache behind it."""

import contextlib
import functools
import hashlib
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
import platformdirs
from numba.extending import is_jitted

from .fingerprint import fingerprint
from .internals import Kernel, NullCache, dump_compiled, listening, load_compiled, trigger_event

Function = TypeVar("Function", bound=Callable[..., Any])
OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_UNUSED_SECONDS = 90 * 86_400
_MOST_CACHE_BYTES = 2**30  # several times what the whole library takes
# Twice the slowest kernel's compiling. After that, the other process is taken to be suspended.
_MOST_WAIT_SECONDS = 15
_WAITING = "corrflow:waiting"


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, inline: bool = True, reorder: bool = False) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, inline: bool = True, reorder: bool = False) -> Any:
    """Compile a block's method, or a helper function, to native code when it is first used.

    `inline=False` keeps a large helper out of its callers, which compiles faster. `reorder=True`
    lets sums be reordered, so that they vectorise; keep it to sums of a fixed length, or the
    output will depend on the chunk size.
    """

    def decorate(function: Function) -> Function:
        if numba.config.DISABLE_JIT:
            return function
        fastmath = {"reassoc", "contract"} if reorder else False
        options = OPTIONS | {"forceinline": inline, "fastmath": fastmath}
        cache = DiskCache(lambda: fingerprint(compiled).digest)
        compiled: Kernel = Kernel(function, options, cache)
        return cast(Function, compiled)

    return decorate(function) if function else decorate


def is_kernel(function: object) -> bool:
    return bool(is_jitted(function))


def cache_folder() -> Path:
    return Path(os.environ.get("CORRFLOW_CACHE") or platformdirs.user_cache_dir("corrflow"))


class DiskCache(NullCache):  # type: ignore[misc]
    """One file for each kernel and signature, named by its content and written atomically."""

    def __init__(self, digest: Callable[[], str]):
        self.digest = digest

    def path(self, arguments: Any, codegen: Any) -> Path:
        arguments = getattr(arguments, "args", arguments)
        key = f"{self.digest()}{tuple(arguments)}{codegen.magic_tuple()}{numba.config.BOUNDSCHECK}"
        return cache_folder() / "kernels" / hashlib.sha256(key.encode()).hexdigest()[:40]

    @contextlib.contextmanager
    def claim(self, signature: Any, codegen: Any) -> Iterator[None]:
        """Let one process at a time compile a kernel, so that the others only have to load it."""
        with contextlib.ExitStack() as claimed:
            if not os.path.exists(path := self.path(signature, codegen)):  # noqa: PTH110 (never raises)
                import filelock

                lock = path.with_suffix(".lock")
                with trigger_event(_WAITING), contextlib.suppress(OSError):  # a timeout is one too
                    claimed.enter_context(filelock.FileLock(lock, _MOST_WAIT_SECONDS))
                    claimed.callback(_remove, lock)
            yield

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = (path := self.path(signature, context.codegen())).read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # marks it as in use
        checksum, payload = stored[:32], stored[32:]
        if checksum != hashlib.sha256(payload).digest():
            return None
        return load_compiled(payload, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store a compiled function, unless it is valid only in this process."""
        transient = any(getattr(kind, "transient", False) for kind in result.signature.args)
        if transient or result.library.has_dynamic_globals:
            return
        payload = dump_compiled(result)
        path = self.path(signature, result.codegen)
        draft = path.with_suffix(f".{secrets.token_hex(8)}")
        with contextlib.suppress(OSError):  # without a cache, runs only start more slowly
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)
            _evict(path.parent)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):  # another process may have done so, or have it open
        path.unlink()


@functools.cache
def _evict(folder: Path) -> None:
    """Delete the kernels that have long been unused, and the oldest beyond a total size.

    Each edit and upgrade leaves some behind. It is done once, in a process that adds to them.
    """
    files = []
    for entry in os.scandir(folder):
        with contextlib.suppress(OSError):  # another process may be doing the same
            files.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    total, oldest_kept = 0, time.time() - _UNUSED_SECONDS
    for used, size, path in sorted(files, reverse=True):
        total += size
        if used < oldest_kept or total > _MOST_CACHE_BYTES:
            _remove(Path(path))


@contextlib.contextmanager
def on_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` whenever a kernel is not in the cache, whichever process compiles it."""
    with (
        listening("numba:compile", notify, lambda: None),
        listening(_WAITING, notify, lambda: None),
    ):
        yield


def on_prepare(start: Callable[[], None], end: Callable[[], None]) -> AbstractContextManager[None]:
    """Call two functions around each compiling or loading of a kernel. The calls may nest."""
    return listening("numba:compiler_lock", start, end)

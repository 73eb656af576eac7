"""Has `dataclasses` compile each generated method at its first use.

It otherwise compiles six for every class at import, which no .pyc holds and most of which are never called.
That is a quarter of a command's start-up.
"""

import dataclasses
import sys
from collections.abc import Callable
from typing import Any


class _LateMethod:
    def __init__(self, owner: type, name: str, install: Callable[[type], None]) -> None:
        self._owner, self._name, self._install = owner, name, install

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner = owner  # `slots=True` makes the class anew.

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        self._install(self._owner)
        return vars(self._owner)[self._name].__get__(instance, owner)


def compile_dataclass_methods_late() -> None:
    """For a process of our own, since it holds for every library. Other Pythons have no such builder."""
    if sys.version_info[:2] != (3, 13):
        return
    eager = vars(dataclasses)["_FuncBuilder"]

    class LateBuilder:
        def __init__(self, namespace: dict[str, Any]) -> None:
            self.globals = namespace
            self._methods: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = []

        def add_fn(self, name: str, *source: Any, **options: Any) -> None:
            self._methods.append((name, source, options))

        def add_fns_to_class(self, cls: type) -> None:
            cls.__doc__ = cls.__doc__ or cls.__name__  # Or one is made from the signature of `__init__`.
            for name, source, options in self._methods:
                if name in vars(cls) and not options.get("unconditional_add"):
                    self._installer(name, source, options)(cls)  # It knows whether to yield or to refuse.
                else:
                    install = self._installer(name, source, options | {"unconditional_add": True})
                    setattr(cls, name, _LateMethod(cls, name, install))

        def _installer(
            self, name: str, source: tuple[Any, ...], options: dict[str, Any]
        ) -> Callable[[type], None]:
            def install(cls: type) -> None:
                builder = eager(self.globals)
                builder.add_fn(name, *source, **options)
                builder.add_fns_to_class(cls)

            return install

    vars(dataclasses)["_FuncBuilder"] = LateBuilder

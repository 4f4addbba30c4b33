"""Notes what pydantic-settings finds for a class's fields: in the environment, in `.env` files and in secret files.

A replay gives all of it as environment variables.
"""

import contextlib
import os
import sys
import typing
from collections.abc import Callable, Container, Iterator
from types import ModuleType
from typing import TYPE_CHECKING

import wrapt
from pydantic import BaseModel

from ..patching import when_imported
from ..seam import current
from ._environment import Setting, note

if TYPE_CHECKING:
    from pydantic_settings import BaseSettings, EnvSettingsSource, SecretsSettingsSource

_earlier: "list[type[BaseSettings]]" = []
"""Classes that may have been filled before we watched."""


def _is_secret(annotation: object, path: list[str]) -> bool:
    """Whether the type is `SecretStr` or its like. `path` leads into nested models, as a variable's name does."""
    if getattr(typing.get_origin(annotation) or annotation, "__name__", "") in ("SecretStr", "SecretBytes", "Secret"):
        return True
    if path and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        inner = annotation.model_fields.get(path[0].lower())
        return inner is not None and _is_secret(inner.annotation, path[1:])
    return any(_is_secret(part, path) for part in typing.get_args(annotation))


def _variables(source: "EnvSettingsSource") -> Iterator[Setting]:
    nested = source.env_nested_delimiter
    for field_name, field in source.settings_cls.model_fields.items():
        for _, wanted, _ in source._extract_field_info(field, field_name):
            for name, value in source.env_vars.items():
                if value is not None and (name == wanted or (nested and name.startswith(wanted + nested))):
                    path = name.removeprefix(wanted).split(nested)[1:] if nested else []
                    yield Setting(name, str(value), _is_secret(field.annotation, path))


def _secret_files(source: "SecretsSettingsSource") -> Iterator[Setting]:
    for field_name, field in source.settings_cls.model_fields.items() if source.secrets_dir else ():
        if (value := source.get_field_value(field, field_name)[0]) is not None:
            yield Setting(source._extract_field_info(field, field_name)[0][1], value, secret=True)


def _file_of(cls: type) -> str:
    return str(getattr(sys.modules.get(cls.__module__), "__file__", ""))


def _note_source(source: object) -> None:
    from pydantic_settings import DotEnvSettingsSource, EnvSettingsSource, SecretsSettingsSource

    if isinstance(source, SecretsSettingsSource):
        settings = _secret_files(source)
    elif isinstance(source, EnvSettingsSource) and type(source) in (EnvSettingsSource, DotEnvSettingsSource):
        settings = _variables(source)
    else:
        return
    # The environment wins over a file.
    beaten = set() if type(source) is EnvSettingsSource else {name.upper() for name in os.environ}
    for setting in settings:
        if setting.name.upper() not in beaten:
            setting.name, setting.held = setting.name if source.case_sensitive else setting.name.upper(), True
            note(_file_of(source.settings_cls), setting)


def _call(load: Callable[[], object], source: object, args: object, kwargs: object) -> object:
    try:
        return load()
    finally:
        try:
            _note_source(source)
        except Exception as fault:
            if scope := current():
                scope.handler.note_fault(fault)


def _install(library: ModuleType) -> None:
    wrapt.wrap_function_wrapper(library.EnvSettingsSource.__base__, "__call__", _call)
    waiting = library.BaseSettings.__subclasses__()
    while waiting:
        _earlier.append(waiting.pop())
        waiting += _earlier[-1].__subclasses__()


def watch_settings_classes() -> None:
    when_imported("pydantic_settings", _install)


def read_earlier_classes(files: Container[str]) -> None:
    """Look up once more the settings of those classes in these files that are older than our watch."""
    for cls in [cls for cls in _earlier if _file_of(cls) in files]:
        from pydantic_settings import DotEnvSettingsSource, EnvSettingsSource, SecretsSettingsSource

        for source in (SecretsSettingsSource, DotEnvSettingsSource, EnvSettingsSource):
            with contextlib.suppress(Exception):  # What is wrong with them is for the code to find.
                source(cls)()
        with contextlib.suppress(ValueError):  # Another thread's run was quicker.
            _earlier.remove(cls)

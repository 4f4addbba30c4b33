"""Lists the public surface of whichever tracemask is installed, as short words that two releases can be compared by.

`0:name` can be passed by position and `name=` by keyword, `.name` is a member, `is:Name` a base class, `--flag=` takes
a value, and `!name` is required.
"""

import importlib
import inspect


def parameters(function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield "*" if parameter.kind == parameter.VAR_POSITIONAL else "**"
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{position}:{parameter.name}"
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{parameter.name}="
        if parameter.default is parameter.empty:
            yield f"!{parameter.name}"


def python_surface(path):
    module, _, name = path.rpartition(".")
    module = importlib.import_module(module)
    assert name in module.__all__, f"{path} is no longer public"
    value = getattr(module, name)
    if not inspect.isclass(value):
        return list(parameters(value))
    if issubclass(value, Exception):
        return [f"is:{base.__name__}" for base in value.__mro__[1:-2]]
    ours = {member for cls in value.__mro__ if cls.__module__.startswith("tracemask.") for member in vars(cls)}
    return [*parameters(value), *sorted(f".{member}" for member in ours if not member.startswith(("_", "model_")))]


def command_surface(command, path="tracemask"):
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    options = [parameter for parameter in command.params if parameter.param_type_name != "argument"]
    words = [f"{position}:" + "..." * (argument.nargs != 1) for position, argument in enumerate(arguments)]
    words += [flag + "=" * (not option.is_flag) for option in options for flag in option.opts + option.secondary_opts]
    words += [f"!{position}" for position, argument in enumerate(arguments) if argument.required]
    words += [f"!{max(option.opts, key=len)}" for option in options if option.required]
    surface = {path: words}
    for name, child in getattr(command, "commands", {}).items():
        surface |= command_surface(child, f"{path} {name}")
    return surface

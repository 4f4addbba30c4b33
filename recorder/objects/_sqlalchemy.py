"""SQLAlchemy's rows and mapped objects, and so SQLModel's. Only what is loaded is read, so no query is sent."""

from ...schemas import Instance, Value
from ._frames import distinct


def is_mapped(cls: type) -> bool:
    return hasattr(cls, "_sa_class_manager")


def describe_mapped(value: object) -> Instance:
    import sqlalchemy

    cls, state = type(value), sqlalchemy.inspect(value, raiseerr=True)
    fields = {name: item for name, item in vars(value).items() if not name.startswith("_sa_")}
    return Instance("row" if state.has_identity else "object", cls.__module__, cls.__qualname__, fields)


def empty_mapped(cls: type) -> object:
    from sqlalchemy.orm import class_mapper

    return class_mapper(cls).class_manager.new_instance()


def fill_mapped(made: object, fields: dict[str, Value], *, has_row: bool) -> None:
    """An object that had a row is detached. What was not loaded then raises, and does not pass for None."""
    from sqlalchemy.orm import class_mapper, make_transient_to_detached
    from sqlalchemy.orm.attributes import set_committed_value

    mapper = class_mapper(type(made))
    for name, value in fields.items():
        if name in mapper.relationships and isinstance(value, list | set):
            set_committed_value(made, name, value)
        else:
            vars(made)[name] = value
    if has_row:
        make_transient_to_detached(made)


def describe(value: object) -> Instance | None:
    from sqlalchemy.engine import Row, RowMapping

    if isinstance(value, Row | RowMapping):
        names, values = (value._fields, value) if isinstance(value, Row) else (list(value), value.values())
        fields = dict(zip(map(str, distinct(list(map(str, names)))), values, strict=True))
        return Instance("row", "sqlalchemy", type(value).__name__, fields)
    return None


def rebuild(name: str, fields: dict[str, Value]) -> object:
    from sqlalchemy.engine import result_tuple

    row = result_tuple(list(fields))(tuple(fields.values()))
    return row._mapping if name == "RowMapping" else row

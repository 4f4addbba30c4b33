"""Keeps payloads out of the server's log: an unexpected exception's message can quote one."""

import logging
import traceback

from ..recorder.store import log, new_id
from ..schemas import TracemaskError


def _class_and_place(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    return type(error).__name__ + "".join(f"\n  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames)


def log_failure(error: BaseException) -> str:
    """Log an error, and return what a signed-in reader may be told."""
    if isinstance(error, TracemaskError):
        log.warning("tracemask: %s", ascii(str(error))[1:-1])
        return str(error)
    reference = new_id(8)
    log.error("tracemask: internal error %s: %s", reference, _class_and_place(error))
    return (
        f"Internal error ({type(error).__name__}). The viewer's log has its place under {reference}; please report it."
    )


def strip_exceptions_from_logs() -> None:
    """Streamlit and uvicorn log whole exceptions. From now on every logger gives only their class and place."""
    make = logging.getLogRecordFactory()

    def record(*args: object, **kwargs: object) -> logging.LogRecord:
        made = make(*args, **kwargs)
        if isinstance(made.args, tuple):
            made.args = tuple(type(arg).__name__ if isinstance(arg, BaseException) else arg for arg in made.args)
        if isinstance(made.msg, BaseException):
            made.msg = type(made.msg).__name__
        if made.exc_info and made.exc_info[1]:
            made.exc_text, made.exc_info = _class_and_place(made.exc_info[1]), None
        return made

    logging.setLogRecordFactory(record)

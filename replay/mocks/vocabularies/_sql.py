"""The words of SQL itself, in SQLite, PostgreSQL, MySQL, T-SQL and DuckDB."""

import re
from contextlib import closing
from functools import cache
from importlib import import_module

# Pygments' word lists, by module: keywords, then types and functions.
_KEYWORDS = {
    "_sql_builtins": "KEYWORDS",
    "_postgres_builtins": "KEYWORDS",
    "_mysql_builtins": "MYSQL_KEYWORDS MYSQL_CONSTANTS",
    "_tsql_builtins": "KEYWORDS OPERATOR_WORDS",
}
_TYPES_AND_FUNCTIONS = {
    "_sql_builtins": "DATATYPES",
    "_postgres_builtins": "DATATYPES",
    "_mysql_builtins": "MYSQL_DATATYPES MYSQL_FUNCTIONS",
    "_tsql_builtins": "TYPES FUNCTIONS",
}
# No package lists PostgreSQL's functions, nor those that only a newer SQLite than this machine's has.
_UNLISTED = """
    to_char to_date to_number initcap btrim clock_timestamp statement_timestamp justify_days justify_hours
    justify_interval regexp_match regexp_count jsonb_agg jsonb_build_object jsonb_build_array jsonb_array_elements
    jsonb_array_length jsonb_each jsonb_set jsonb_object_agg json_agg json_build_object json_build_array
    json_array_elements json_object_agg percentile_cont percentile_disc to_tsvector to_tsquery plainto_tsquery ts_rank
    to_jsonb width_bucket num_nulls num_nonnulls every unixepoch timediff unhex rowid nocase autoincrement nolock
    sqlite_master sqlite_schema information_schema dow doy
"""
# Keywords that are also ordinary words, which as the name of a column or a table could say something about a person.
# Queries seldom need them as keywords.
_TELLING = """
    abort absent access account active ada admin assignment authentication authorization backward breadth
    challenge_response class client committed completion condition conditional conflict connection consistent delayed
    deny depends depth destroy diagnostics disable discard disconnect document duplicate enforced error errors event
    events exchange exclusive expire extended failed_login_attempts family fast faults found free freeze general
    granted grants history hold host identified identity inactive inherit inherits invisible isolation issuer label
    language large leave leaves level location locked manual master medium member method migrate name names national
    never number old operation operator organization owned owner pascal passing password permissions persistent phase
    plan plans policy preserve prior privileges procedure procedures profile profiles program proxy reassign recover
    redundant registration relative release repair resource resources restore restrict result resume retain revoke
    role routine schedule secondary secret secure security sensitive slave slow source stable state statement status
    stop subject subscription super support suspend target terminate terminated treat trusted type unknown usage valid
    visible volatile warnings work
"""


def is_sql_word(word: str) -> bool:
    """Whether the word, in any case, is a keyword, a type or a built-in function that says nothing about a person."""
    return word.isascii() and word.lower() in _words()


@cache
def _words() -> frozenset[str]:
    import sqlite3

    import duckdb

    keywords, others = _from_pygments(_KEYWORDS), _from_pygments(_TYPES_AND_FUNCTIONS) + _UNLISTED.split()
    with duckdb.connect(config={"threads": 1}) as database:
        for word, category in database.execute(
            "SELECT keyword_name, keyword_category FROM duckdb_keywords()"
        ).fetchall():
            (others if category == "reserved" else keywords).append(word)
        names = "SELECT function_name FROM duckdb_functions() UNION SELECT type_name FROM duckdb_types()"
        others += [name for (name,) in database.execute(names).fetchall()]
    with closing(sqlite3.connect(":memory:")) as sqlite:
        others += [row[0] for row in sqlite.execute("PRAGMA function_list")]
    words = {word.lower() for word in keywords}.difference(_TELLING.split()) | {word.lower() for word in others}
    return frozenset(word for word in words if re.fullmatch(r"[a-z]\w+", word))


def _from_pygments(lists: dict[str, str]) -> list[str]:
    return [
        word
        for module, names in lists.items()
        for name in names.split()
        for phrase in getattr(import_module(f"pygments.lexers.{module}"), name)
        for word in phrase.split()
    ]

"""Twins of failures that come from a setting, a data frame or an object."""

import os
import textwrap

import pytest

from support.leaks import holds

MARKER = "Qzxvwarden"
SETTINGS = """
    import logging, os, zoneinfo
    from typing import Literal
    from pydantic import HttpUrl, SecretStr
    from pydantic_settings import BaseSettings
    from sqlalchemy import make_url

    class Settings(BaseSettings, env_prefix="SHOP_"):
        database_url: str
        mode: Literal["live", "trial"]
        dry_run: bool
        signer: SecretStr
        contact: str
        verbose: bool
        api: HttpUrl
        wards: list[str]
        timeout: float
        region: str
        refund_limit: int

    settings = Settings()
    DRIVER = make_url(settings.database_url).get_dialect()
    ZONE = zoneinfo.ZoneInfo(os.environ["ZONE"])
    logging.getLogger("shop").setLevel(os.environ["LOG_LEVEL"])

    @tool
    def load():
        return os.getenv("NOTE_" + os.getenv("WHO").upper()) or "none"

    @tool(rerun=True)
    def work(note):
        if settings.refund_limit < 500:
            raise ValueError("over the limit")
    """
VARIABLES = {
    "SHOP_DATABASE_URL": f"postgresql+psycopg://app:{MARKER}9pw@{MARKER.lower()}.internal:5432/shop",
    "SHOP_MODE": "live",
    "SHOP_DRY_RUN": "false",
    "SHOP_SIGNER": f"{MARKER}9key",
    "SHOP_CONTACT": f"{MARKER}@example.com",
    "SHOP_REGION": "ap-southeast-1",
    "SHOP_REFUND_LIMIT": "137",
    "SHOP_VERBOSE": "1",
    "SHOP_API": f"http://127.0.0.1:48080/{MARKER}/v1?tenant={MARKER}",
    "SHOP_WARDS": f'["{MARKER}", "north"]',
    "SHOP_TIMEOUT": "2.5",
    "ZONE": "Asia/Singapore",
    "LOG_LEVEL": "INFO",
    "WHO": MARKER,
    f"NOTE_{MARKER.upper()}": f"call {MARKER}",
}
PANDAS = """
    import os, pandas as pd

    @tool
    def load():
        who = os.environ["WHO"]
        return pd.DataFrame({
            "name": [f"{who} {n}" for n in range(60)],
            "ward": pd.Categorical([who, "north", "south"] * 20),
            who: range(60),
            "due": pd.date_range("2024-01-01", periods=60),
            "amount": [None if n == 41 else n + 0.5 for n in range(60)],
        }).set_index("name")

    @tool(rerun=True)
    def work(frame):
        assert frame.ward.cat.codes.size == frame.due.dt.year.size
        return frame["amount"].astype(int).sum()
    """
POLARS = """
    import os, polars as pl

    @tool
    def load():
        who = os.environ["WHO"]
        ward = pl.Series([who, "north"] * 30, dtype=pl.Enum(["north", who]))
        amount = ["1,5" if n == 41 else f"{n}.5" for n in range(60)]
        return pl.DataFrame({"ward": ward, "more": [{who: n} for n in range(60)], "amount": amount})

    @tool(rerun=True)
    def work(frame):
        return sum(float(text) for text in frame["amount"])
    """
OBJECTS = """
    import os

    class Invoice:
        def __init__(self, name, memo):
            self.name, self.lines = name, [Line(self, memo)]

    class Line:
        def __init__(self, invoice, memo):
            self.invoice, self.memo = invoice, memo

    @tool
    def load():
        return [Invoice(f"{os.environ['WHO']} {n}", None if n == 23 else f"memo {n}") for n in range(40)]

    @tool(rerun=True)
    def work(invoices):
        assert all(line.invoice is invoice for invoice in invoices for line in invoice.lines)
        return [line.memo.upper() for invoice in invoices for line in invoice.lines]
    """
MAIN = """
import random, uuid

@agent(manifest="manifest.toml")
def main():
    random.random()
    work(load())
    return uuid.uuid4()

if __name__ == "__main__":
    main()
"""
CASES = {
    "settings": (SETTINGS, "< 500", "< 0"),
    "pandas": (PANDAS, ".astype(int)", ".dropna().astype(int)"),
    "polars": (POLARS, "float(text)", 'float(text.replace(",", "."))'),
    "objects": (OBJECTS, "line.memo.upper()", '(line.memo or "").upper()'),
}


@pytest.mark.parametrize("name", CASES)
def test_the_twin_keeps_the_failure_and_no_marker(project, name):
    body, wrong, right = CASES[name]
    source = "from tracemask.recorder import agent, tool\n" + textwrap.dedent(body) + MAIN
    project.write("app.py", source)
    project.write("manifest.toml", 'tier = "restricted"\nconfiguration = ["SHOP_REGION", "SHOP_SIGNER"]\n')
    project.python("app.py", status=1, env=os.environ | VARIABLES)
    first_draw = project.cli("show", "last", "--as", "internal", "--json").out
    result = project.cli("replay", "last", "--as", "internal", "--json", status=None)
    assert result.json["verdict"] == "reproduced", result.json["reason"]
    project.cli("twin", "last", "--as", "internal", "-o", "twin.tmbundle")
    for shown in (first_draw, result.out, (project.folder / "twin.tmbundle").read_bytes()):
        assert not any(holds(shown, spelling) for spelling in (MARKER, MARKER.lower(), MARKER.upper()))
    assert "random" in project.read().steps[0].meta and "random" not in project.read(clearance="internal").steps[0].meta
    if name == "settings":
        kept, masked = (step.output for step in project.read(clearance="internal").steps[1:3])
        assert kept == {"SHOP_REGION": "ap-southeast-1", "SHOP_SIGNER": "credential-removed"}
        assert masked["SHOP_REFUND_LIMIT"] != "137"
    project.write("app.py", source.replace(wrong, right))
    assert project.cli("replay", "twin.tmbundle", "--json").json["verdict"] == "fixed"

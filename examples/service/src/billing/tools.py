"""What the model may call. Each tool has one bug, which the README lists."""

import httpx
import pandas as pd
from sqlalchemy import select

from tracemask.recorder import tool

from .database import Customer, Invoice, Refund, Session, engine
from .settings import settings

SYMBOLS = {"EUR": "€", "SGD": "S$", "USD": "$"}

accounts = httpx.Client(
    base_url=settings.accounts_url, headers={"Authorization": f"Bearer {settings.accounts_token.get_secret_value()}"}
)


@tool(rerun=True)
def contact_card(number: int) -> dict:
    """A customer's name and phone number."""
    with Session() as session:
        customer = session.get_one(Customer, number)
        return {"name": customer.name, "phone": customer.phone.replace(" ", "")}


@tool(rerun=True)
def refund(number: int) -> str:
    """Refund an invoice in full."""
    with Session() as session:
        session.add(Refund(invoice_id=number, amount=session.get_one(Invoice, number).amount))
        session.commit()
    return "refunded"


@tool(rerun=True)
def credit_left(number: int) -> float:
    """How much more a customer may be invoiced."""
    invoices = pd.read_sql(select(Invoice.amount).where(Invoice.customer_id == number), engine)
    account = accounts.get(f"/accounts/{number}").raise_for_status().json()
    return account["credit_limit"] - float(invoices["amount"].sum())


@tool(rerun=True)
def open_disputes(number: int) -> list | str:
    """A customer's disputes."""
    response = accounts.get(f"/accounts/{number}/disputes")
    return response.raise_for_status().json()


@tool(rerun=True)
def invoice_total(number: int) -> str:
    """An invoice's amount, as it is printed."""
    with Session() as session:
        amount = session.get_one(Invoice, number).amount
    return f"{SYMBOLS[settings.currency]}{amount:,.2f}"


@tool(rerun=True)
def next_invoice_date(number: int) -> str:
    """When a customer is next invoiced: a month after the last time."""
    with Session() as session:
        last = session.get_one(Customer, number).invoices[-1].issued
    return str(last.replace(year=last.year + last.month // 12, month=last.month % 12 + 1))


TOOLS = [contact_card, refund, credit_left, open_disputes, invoice_total, next_invoice_date]

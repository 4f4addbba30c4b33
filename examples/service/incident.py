"""Starts the service with invented data, asks it six questions that fail, and stops it again.

The accounts API and the model are stand-ins on loopback. Set DATABASE_URL to use an empty PostgreSQL database.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tracemask.recorder.testing import ScriptedModel, calls

TOKEN = "acct-7Qx2mV9pLw4Zr8Tb"
QUESTIONS = {
    "How do I reach Ottoline Fairweather, customer 4102?": calls("contact_card", number=4102),
    "Refund invoice 70311.": calls("refund", number=70311),
    "How much credit has customer 4101 left?": calls("credit_left", number=4101),
    "Has customer 4101 any disputes?": calls("open_disputes", number=4101),
    "What is the total of invoice 70312?": calls("invoice_total", number=70312),
    "When is customer 4101 next invoiced?": calls("next_invoice_date", number=4101),
}


class Accounts(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, body = 401, {"error": "not signed in"}
        elif self.path.endswith("/disputes"):
            status, body = 500, {"error": "no ledger for Bartholomew Quillfeather"}
        else:
            status, body = 200, {"holder": "Bartholomew Quillfeather", "credit_limit": "7350.00"}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def fill_database():
    sys.path.insert(0, "src")
    from billing.database import Customer, Invoice, Refund, Session

    with Session.begin() as session:
        session.merge(Customer(id=4101, name="Bartholomew Quillfeather", phone="+65 6555 0142"))
        session.merge(Customer(id=4102, name="Ottoline Fairweather", phone=None))
        session.merge(Invoice(id=70311, customer_id=4101, issued=date(2025, 12, 31), amount=1284.37))
        session.merge(Invoice(id=70312, customer_id=4101, issued=date(2026, 1, 31), amount=2961.83))
        session.merge(Refund(id=9001, invoice_id=70311, amount=1284.37))


@contextlib.contextmanager
def service():
    """Yields its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "--app-dir", "src", "billing.app:app", "--log-level", "critical"]
        with subprocess.Popen([*command, "--fd", str(listener.fileno())], pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.terminate()


def main():
    with ThreadingHTTPServer(("127.0.0.1", 0), Accounts) as accounts, ScriptedModel(QUESTIONS.values()) as model:
        threading.Thread(target=accounts.serve_forever, daemon=True).start()
        os.environ.update(
            ACCOUNTS_URL=f"http://127.0.0.1:{accounts.server_port}",
            ACCOUNTS_TOKEN=TOKEN,
            CURRENCY="sgd",
            OPENAI_BASE_URL=f"{model.url}/v1",
            OPENAI_API_KEY="scripted",
        )
        fill_database()
        with service() as url:
            for question in QUESTIONS:
                print(httpx.post(f"{url}/ask", json={"text": question}, timeout=120).status_code, question)
        accounts.shutdown()


if __name__ == "__main__":
    main()

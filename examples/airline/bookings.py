"""The three tools that change bookings. Each stops at the first rule broken, and then changes nothing."""

import functools
import json

from tracemask.recorder import tool, workspace

INSURANCE = 30
BAG = 50
NEW_IDS = ("HATHAT", "HATHAU", "HATHAV")


class Broken(Exception):
    """A rule that the request breaks."""


def reports_errors(function):
    """The model gets a broken rule as text, so that it can tell the customer."""

    @functools.wraps(function)
    def reporting(*args, **kwargs):
        try:
            return json.dumps(function(*args, **kwargs))
        except Broken as error:
            return f"Error: {error}"

    return reporting


class Bookings:
    def __init__(self):
        self.users = json.loads((workspace() / "users.json").read_text())
        self.reservations = json.loads((workspace() / "reservations.json").read_text())
        self.flights = json.loads((workspace() / "flights.json").read_text())

    def priced_leg(self, leg, cabin, passengers):
        number, date = leg["flight_number"], leg["date"]
        if number not in self.flights:
            raise Broken(f"flight {number} not found")
        flight = self.flights[number]
        if date not in flight["dates"]:
            raise Broken(f"flight {number} not found on date {date}")
        day = flight["dates"][date]
        if day["status"] != "available":
            raise Broken(f"flight {number} not available on date {date}")
        if day["available_seats"][cabin] < passengers:
            raise Broken(f"not enough seats on flight {number}")
        return leg | {"price": day["prices"][cabin], "origin": flight["origin"], "destination": flight["destination"]}

    def reservation(self, reservation_id):
        if reservation_id not in self.reservations:
            raise Broken("reservation not found")
        return self.reservations[reservation_id]

    def charge(self, reservation, payment_id, amount):
        methods = self.users[reservation["user_id"]]["payment_methods"]
        if payment_id not in methods:
            raise Broken("payment method not found")
        method = methods[payment_id]
        if method["source"] == "certificate":
            raise Broken("certificate cannot be used to update reservation")
        if method["source"] == "gift_card":
            if method["amount"] < amount:
                raise Broken("gift card balance is not enough")
            method["amount"] -= amount
        if amount:
            reservation["payment_history"].append({"payment_id": payment_id, "amount": amount})

    @tool(rerun=True)
    @reports_errors
    def book_reservation(
        self, user_id, cabin, flights, passengers, payment_methods, nonfree_baggages, insurance, **trip
    ):
        if user_id not in self.users:
            raise Broken("user not found")
        methods = self.users[user_id]["payment_methods"]
        legs = [self.priced_leg(leg, cabin, len(passengers)) for leg in flights]
        for part in payment_methods:
            if part["payment_id"] not in methods:
                raise Broken(f"payment method {part['payment_id']} not found")
            method = methods[part["payment_id"]]
            if method["source"] in ("gift_card", "certificate") and method["amount"] < part["amount"]:
                raise Broken(f"not enough balance in payment method {part['payment_id']}")
        each = sum(leg["price"] for leg in legs) + (INSURANCE if insurance == "yes" else 0)
        total = each * len(passengers) + BAG * nonfree_baggages
        paid = sum(part["amount"] for part in payment_methods)
        if paid != total:
            raise Broken(f"payment amount does not add up, total price is {total}, but paid {paid}")
        for part in payment_methods:
            method = methods[part["payment_id"]]
            if method["source"] == "gift_card":
                method["amount"] -= part["amount"]
            elif method["source"] == "certificate":
                del methods[part["payment_id"]]
        reservation_id = next(name for name in NEW_IDS if name not in self.reservations)
        self.reservations[reservation_id] = trip | {
            "reservation_id": reservation_id,
            "user_id": user_id,
            "cabin": cabin,
            "flights": legs,
            "passengers": passengers,
            "payment_history": payment_methods,
            "nonfree_baggages": nonfree_baggages,
            "insurance": insurance,
        }
        return self.reservations[reservation_id]

    @tool(rerun=True)
    @reports_errors
    def update_reservation_flights(self, reservation_id, cabin, flights, payment_id):
        reservation = self.reservation(reservation_id)
        passengers = len(reservation["passengers"])
        held = {
            (leg["flight_number"], leg["date"]): leg for leg in reservation["flights"] if cabin == reservation["cabin"]
        }
        legs = [
            held.get((leg["flight_number"], leg["date"])) or self.priced_leg(leg, cabin, passengers) for leg in flights
        ]
        change = sum(leg["price"] for leg in legs) - sum(leg["price"] for leg in reservation["flights"])
        self.charge(reservation, payment_id, change * passengers)
        reservation["flights"] = legs
        return reservation

    @tool(rerun=True)
    @reports_errors
    def update_reservation_baggages(self, reservation_id, total_baggages, nonfree_baggages, payment_id):
        reservation = self.reservation(reservation_id)
        self.charge(reservation, payment_id, BAG * max(0, nonfree_baggages - reservation["nonfree_baggages"]))
        reservation |= {"total_baggages": total_baggages, "nonfree_baggages": nonfree_baggages}
        return reservation

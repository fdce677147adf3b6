"""A small shop with a log-in. It listens on $PORT. Every account in accounts.csv has the password $SHOP_PASSWORD."""

import csv
import itertools
import json
import os
import re
import secrets
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

PASSWORD = os.environ["SHOP_PASSWORD"].encode()
ACCOUNTS = {row["id"] for row in csv.DictReader(Path(__file__).with_name("accounts.csv").read_text().splitlines())}
ITEMS = {number: {"id": number, "name": f"Item {number}", "cents": 100 + 7 * number} for number in range(1, 1001)}
CART_PAGE = """<!doctype html><title>Cart</title>
<form method="post" action="/orders">
<input type="hidden" name="csrf" value="{csrf}">
<input name="item"> <input name="quantity"> <button>Order</button>
</form>"""

sessions = {}
orders = {}
order_ids = itertools.count(1)


class Shop(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if not (session := self.session()):
            return self.reply(401, {"error": "log in first"})
        if self.path == "/cart":
            return self.reply(200, CART_PAGE.format(csrf=session["csrf"]))
        if (found := re.fullmatch(r"/items/(\d{1,9})", self.path)) and int(found[1]) in ITEMS:
            return self.reply(200, ITEMS[int(found[1])])
        if found := re.fullmatch(r"/orders/(\d{1,9})", self.path):
            order = orders.get(int(found[1]))
            if order and order["account"] == session["account"]:
                return self.reply(200, order)
        return self.reply(404, {"error": "not found"})

    def do_POST(self):
        try:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            if self.path == "/login":
                return self.log_in(json.loads(body))
            if self.path == "/orders":
                return self.place_order(dict(parse_qsl(body)))
        except (ValueError, KeyError, TypeError):
            return self.reply(400, {"error": "bad request"})
        return self.reply(404, {"error": "not found"})

    def log_in(self, given):
        if given["account"] not in ACCOUNTS or not secrets.compare_digest(str(given["password"]).encode(), PASSWORD):
            return self.reply(401, {"error": "wrong account or password"})
        key = secrets.token_urlsafe()
        sessions[key] = {"account": given["account"], "csrf": secrets.token_urlsafe()}
        return self.reply(200, {"account": given["account"]}, {"Set-Cookie": f"session={key}; Path=/; HttpOnly"})

    def place_order(self, form):
        if not (session := self.session()):
            return self.reply(401, {"error": "log in first"})
        if not secrets.compare_digest(form.get("csrf", ""), session["csrf"]):
            return self.reply(403, {"error": "wrong CSRF token"})
        item, quantity = ITEMS[int(form["item"])], int(form["quantity"])
        if quantity < 1:
            return self.reply(400, {"error": "order at least one"})
        number = next(order_ids)
        orders[number] = {"id": number, "account": session["account"], "item": item["id"], "quantity": quantity}
        return self.reply(201, {"order": {"id": number, "cents": quantity * item["cents"]}})

    def session(self):
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("session")
        return sessions.get(cookie.value) if cookie else None

    def reply(self, status, content, headers=None):
        is_page = isinstance(content, str)
        body = (content if is_page else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8" if is_page else "application/json")
        self.send_header("Content-Length", str(len(body)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code="-", size="-"):
        """Only errors are logged."""


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


if __name__ == "__main__":
    Server(("127.0.0.1", int(os.environ.get("PORT", 8000))), Shop).serve_forever()

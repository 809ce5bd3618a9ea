"""Exchanges whose evidence is very large, and whose replies are of the usual length."""

import json
import random
from collections.abc import Iterable
from datetime import date, timedelta

from halu_guard import Exchange

# In characters.
PAGE = 3_000
MEGABYTE = 1_000_000

_FIRST_NAMES = "Ines Omar Greta Yusuf Mei Tomas Priya Lars Ada Kofi Noor Ivan".split()
_LAST_NAMES = "Calder Novak Okafor Lindqvist Tanaka Reyes Haddad Brandt Moreau Singh".split()
_TOWNS = "Alder Brook Carden Dunmore Elsing Farrow Gale Hutton Irvine Jarrow".split()
_PRODUCTS = "lamp kettle chair blanket monitor backpack toaster mirror shelf speaker".split()
_STATES = ("IN_TRANSIT", "DELIVERED", "PROCESSING", "CANCELLED")


def long_source(exchange: Exchange, others: Iterable[str], characters: float) -> dict:
    """A real reply, with its sources in the middle of so much other text."""
    texts, own = [], [source.text for source in exchange.sources]
    size = sum(map(len, own))
    for text in others:
        if size >= characters:
            break
        texts.append(text)
        size += len(text) + 2
    if size < characters:
        raise SystemExit(f"The other texts ran out at {size:,} of {characters:,.0f} characters.")
    texts[len(texts) // 2 : len(texts) // 2] = own
    return {
        "response": exchange.response,
        "prompt": exchange.prompt,
        "sources": ["\n\n".join(texts)],
    }


def large_result(characters: float, seed: int) -> dict:
    """A tool's list of made-up orders, and six true sentences on the one in the middle."""
    chance, orders, size = random.Random(seed), [], 0
    while size < characters:
        orders.append(_order(chance))
        size += len(json.dumps(orders[-1])) + 2
    order = orders[len(orders) // 2]
    name, day = order["customer"]["name"], date.fromisoformat(order["placed"])
    call = {"name": "list_orders", "arguments": "{}"}
    return {
        "response": (
            f"Order {order['order_id']} belongs to {name}. "
            f"It was placed on {day:%B} {day.day}, {day.year}. "
            f"The order is for {order['quantity']} of the {order['product']}. "
            f"Its total is ${order['total']:.2f}. "
            f"Order {order['order_id']} goes to {order['town']}. "
            f"Its status is {order['status'].lower().replace('_', ' ')}."
        ),
        "history": [
            {"role": "user", "content": f"What do you know of order {order['order_id']}?"},
            {
                "role": "assistant",
                "tool_calls": [{"id": "1", "type": "function", "function": call}],
            },
            {"role": "tool", "tool_call_id": "1", "content": json.dumps({"orders": orders})},
        ],
    }


def _order(chance: random.Random) -> dict:
    first, last = chance.choice(_FIRST_NAMES), chance.choice(_LAST_NAMES)
    email = f"{first}.{last}{chance.randrange(1000)}@example.com".lower()
    return {
        "order_id": f"W{chance.randrange(10**7, 10**8)}",
        "customer": {"name": f"{first} {last}", "email": email},
        "placed": str(date(2024, 1, 1) + timedelta(chance.randrange(900))),
        "product": chance.choice(_PRODUCTS),
        "quantity": chance.randint(2, 9),
        "total": chance.randint(500, 99_999) / 100,
        "town": chance.choice(_TOWNS),
        "status": chance.choice(_STATES),
        "gift": chance.random() < 0.1,
    }

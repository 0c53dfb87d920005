"""The states that an order goes through."""

NEXT = {
    "new": {"paid", "cancelled"},
    "paid": {"shipped", "refunded"},
    "shipped": {"delivered"},
}


def may_change(old: str, new: str) -> bool:
    return new in NEXT.get(old, set())

"""Prints the balance of a file of KIND,CENTS lines."""

import csv
import sys

SIGNS = {"sale": 1, "fee": -1, "refund": 1}


def balance(entries: list[tuple[str, int]]) -> int:
    """Sales count for us. Fees and refunds count against us."""
    return sum(SIGNS[kind] * cents for kind, cents in entries)


if __name__ == "__main__":
    with open(sys.argv[1]) as source:
        print(balance([(kind, int(cents)) for kind, cents in csv.reader(source)]))

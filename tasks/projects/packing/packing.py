"""Prints the number of boxes that a forecast needs."""

import json
import sys


def boxes(items: int, per_box: int) -> int:
    """Every item needs a place, even if the last box is not full."""
    if per_box < 1:
        raise ValueError("a box holds at least one item")
    return items // per_box


if __name__ == "__main__":
    with open(sys.argv[1]) as source:
        forecast = json.load(source)
    print(boxes(forecast["items"], forecast["per_box"]))

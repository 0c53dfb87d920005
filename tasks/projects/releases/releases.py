"""Prints the newest stable release in a list of MAJOR.BUILD versions."""

import sys


def latest(versions: list[str]) -> str:
    """Leaves out pre-releases, which have a suffix such as -rc1."""
    stable = [version for version in versions if "-" not in version]
    return max(stable)


if __name__ == "__main__":
    with open(sys.argv[1]) as source:
        print(latest(source.read().split()))

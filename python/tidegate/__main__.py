"""The `tidegate` command, which becomes the program that comes with the package."""

import os
import sys

from tidegate._command import program


def main() -> None:
    os.execv(program(), ["tidegate", *sys.argv[1:]])


if __name__ == "__main__":
    main()

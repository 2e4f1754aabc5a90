"""The same as `fortattack train`."""

import sys

from fortattack_cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))

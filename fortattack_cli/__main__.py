"""`python -m fortattack_cli` is the same as `fortattack`."""

from fortattack_cli import main

if __name__ == "__main__":
    raise SystemExit(main())

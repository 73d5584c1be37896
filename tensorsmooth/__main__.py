"""``python -m tensorsmooth`` runs the command line."""

from tensorsmooth.cli import main

if __name__ == "__main__":
    raise SystemExit(main())

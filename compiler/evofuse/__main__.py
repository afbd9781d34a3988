"""`python -m evofuse`."""

from evofuse.tools.cli import main

if __name__ == "__main__":
    main()

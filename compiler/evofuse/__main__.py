"""`python -m evofuse`."""

from evofuse.cli import main

if __name__ == "__main__":
    main()

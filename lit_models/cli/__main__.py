import sys

from lit_models.cli import main

if __name__ == "__main__":
    sys.exit(main())

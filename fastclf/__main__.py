"""Run the command line as `python -m fastclf`."""

import sys

from fastclf.cli._main import main

if __name__ == "__main__":
    sys.exit(main())

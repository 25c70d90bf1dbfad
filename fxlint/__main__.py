"""`python -m fxlint`."""

import os
import sys

# `-m` puts the working directory first on the path, where a user's `json.py` would be imported.
if sys.path[0] in ("", os.getcwd()) and not os.path.samefile(
    os.path.dirname(os.path.dirname(__file__)), "."
):
    del sys.path[0]

if __name__ == "__main__":
    from fxlint.cli import main

    sys.exit(main())

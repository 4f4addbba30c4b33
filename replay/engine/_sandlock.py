"""Starts a command under sandlock, with this process's standard streams and environment."""

import json
import os
import sys

from sandlock import Sandbox

if __name__ == "__main__":
    paths = json.loads(sys.argv[1])
    sandbox = Sandbox(
        fs_readable=paths["readable"],
        fs_writable=paths["writable"],
        fs_denied=paths["hidden"],
        clean_env=True,
        env=dict(os.environ),
    )
    sys.exit(sandbox.run_interactive(sys.argv[2:]))

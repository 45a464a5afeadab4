"""Prints the CPU seconds in which simdjson parses a folder's JSON lines. It runs among the peers."""

import importlib
import sys
import time
from pathlib import Path

# Small enough to stay in the cache, and large enough for a call's cost not to count.
CHUNK_BYTES = 256 << 10


def main() -> None:
    parser, seconds = importlib.import_module("simdjson").Parser(), 0.0
    for path in Path(sys.argv[1]).iterdir():
        with path.open("rb") as file:
            while lines := file.read(CHUNK_BYTES) + file.readline():
                array = b"[" + lines.rstrip().replace(b"\n", b",") + b"]"
                start = time.process_time()
                parser.parse(array)
                seconds += time.process_time() - start
    print(seconds)


if __name__ == "__main__":
    main()

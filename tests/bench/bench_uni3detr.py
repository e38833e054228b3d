"""bench_detector.py's comparison for `uni3detr` at its full size, which takes longer than all the others."""

import sys

from bench_detector import main

if __name__ == "__main__":
    sys.exit(main("--preset", "uni3detr"))

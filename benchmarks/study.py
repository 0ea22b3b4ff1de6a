"""Time and peak memory of `shelflab run`, with the options given here.

    python benchmarks/study.py --profile reference --fresh --out DIR

Memory is that of the runner and its notebook kernel together, read five times a second.
"""

import sys
import time
from contextlib import suppress

import psutil


def gigabytes(runner: psutil.Process) -> float:
    total = 0
    with suppress(psutil.NoSuchProcess):  # a kernel may end while it is being read
        for process in [runner, *runner.children(recursive=True)]:
            total += process.memory_info().rss
    return total / 1e9


def main() -> None:
    started, peak = time.monotonic(), 0.0
    runner = psutil.Popen([sys.executable, "-m", "shelflab", "run", *sys.argv[1:]])
    while runner.poll() is None:
        peak = max(peak, gigabytes(runner))
        time.sleep(0.2)
    if runner.returncode:
        sys.exit(runner.returncode)
    print(f"{time.monotonic() - started:.0f} s, {peak:.1f} GB")


if __name__ == "__main__":
    main()

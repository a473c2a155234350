"""Runs many seeds. `make soak SEEDS=1 ARGS='--first 7'` repeats one, and shows what it did."""

import argparse
import logging
import multiprocessing
import sys
import traceback

import conftest  # noqa: F401

# isort: split
# conftest has made the collection importable.
from fakes import memo

from . import story


def attempt(seed):
    log = []
    try:
        with memo.remembering():
            story.play(seed, log)
    except Exception:
        return seed, log, traceback.format_exc()
    return seed, log, ""


def main():
    parser = argparse.ArgumentParser("simulation", description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=100_000)
    parser.add_argument("--processes", type=int, help="by default, one for each core")
    asked, failed = parser.parse_args(), []
    if asked.seeds > 1:
        # The sync services log every fault that they meet, which would bury the results.
        logging.disable()
    with multiprocessing.Pool(asked.processes) as pool:
        results = pool.imap(attempt, range(asked.first, asked.first + asked.seeds))
        for count, (seed, log, error) in enumerate(results, 1):
            failed += [seed] if error else []
            if error or asked.seeds == 1:
                print(f"Seed {seed}:", *log, error, sep="\n")
            if count % 1000 == 0 or count == asked.seeds:
                print(f"{count} seeds, {len(failed)} failed {failed[:20]}", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

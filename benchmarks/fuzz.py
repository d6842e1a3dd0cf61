"""Compare the engine with the slow interpreter on many random models."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from random_models import least_p_value


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("first", type=int, nargs="?", default=100)
    options.add_argument("count", type=int, nargs="?", default=60)
    args = options.parse_args()
    p_values = {seed: least_p_value(seed) for seed in range(args.first, args.first + args.count)}
    failed = [seed for seed, p in p_values.items() if not p > 1e-5]
    print(f"{len(p_values)} models; least p-value {min(p_values.values()):.2g}; failed: {failed}")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()

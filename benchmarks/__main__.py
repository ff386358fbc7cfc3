"""python -m benchmarks [NAME...]"""

import sys
import tempfile
from pathlib import Path

from tests.harness import Bench

from . import accounting, drift, lint, pbs, validate

BENCHMARKS = {
    "suites": validate.suites,
    "load": validate.load,
    "scale": validate.scale,
    "fleet": drift.fleet,
    "compare": drift.compare,
    "lint": lint.lint,
    "accounting": accounting.accounting,
    "provisioning": pbs.provisioning,
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench("bench", Path(folder))
        try:
            for name in sys.argv[1:] or BENCHMARKS:
                print(f"\n{name}: {BENCHMARKS[name].__doc__}")
                BENCHMARKS[name](bench)
        finally:
            bench.lab.down()


main()

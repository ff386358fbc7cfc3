"""python -m benchmarks [NAME...]"""

import sys
import tempfile
from pathlib import Path

from tests.harness import Bench

from . import accounting, drift, interfaces, lint, pbs, validate

BENCHMARKS = {
    "suites": validate.suites,
    "load": validate.load,
    "scale": validate.scale,
    "runtime": validate.runtime,
    "fleet": drift.fleet,
    "compare": drift.compare,
    "interfaces": interfaces.interfaces,
    "lint": lint.lint,
    "accounting": accounting.accounting,
    "provisioning": pbs.provisioning,
}
ON_REQUEST = {"steady": validate.steady}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench("bench", Path(folder))
        try:
            for name in sys.argv[1:] or BENCHMARKS:
                work = (BENCHMARKS | ON_REQUEST)[name]
                print(f"\n{name}: {work.__doc__}", flush=True)
                work(bench)
        finally:
            bench.lab.down()


main()

"""A site's own checks, as docs/site-checks.md shows them."""

import re

from tests.harness import ROOT

WITHOUT_JOBS, WITH_JOBS = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/site-checks.md").read_text())

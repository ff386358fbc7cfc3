---
# For ansible-test. Hosts that have only Python 3.6 need ansible-core 2.16.
modules:
  python_requires: ">=3.6"

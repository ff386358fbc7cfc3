"""One folder for each suite. ../catalogue.py lists them."""

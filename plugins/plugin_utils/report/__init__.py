"""report.json, and the forms that are rendered from it."""

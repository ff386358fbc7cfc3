"""Role `validate`: plan the suites' jobs, run them, and judge what came of them."""

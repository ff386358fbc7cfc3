"""What works on the runs and checks of every role: writing reports, and explaining checks."""

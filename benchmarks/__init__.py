"""Time the product beside its peers and its floors, on the same lab in the same run."""

"""What every role shares: findings, variables, waivers and the run's folder."""

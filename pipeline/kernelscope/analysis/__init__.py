"""Statistics, verdicts and diagnoses: pure functions of results."""

"""The subdomain-health-checker's judgements, as pure functions: communication, sync, and the brain."""

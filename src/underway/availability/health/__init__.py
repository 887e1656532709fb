"""This package holds the subdomain-health-checker's pure logic: communication, sync, and the brain."""

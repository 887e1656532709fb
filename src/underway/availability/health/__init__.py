"""This package holds the subdomain-health-checker's pure decisions: its checks, and its diagnosis."""

"""The router of applications: it serves Routes through an HAProxy of its own."""

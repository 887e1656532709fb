"""What `report` collects, and how secrets are kept out of it."""

"""The driver for a user's own engine, which implements the contract in docs/custom-driver.md."""

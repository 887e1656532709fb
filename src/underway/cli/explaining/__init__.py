"""What `status` and `why` say. All of it is a pure function of the JSON report."""

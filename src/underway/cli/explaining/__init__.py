"""This package words what `status` and `why` say, as a pure function of the JSON report."""

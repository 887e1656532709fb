"""This module implements `underway check`."""

import sys
from dataclasses import asdict

from underway.cli.installation import installation
from underway.cli.options import DEFAULTS, Options
from underway.cli.preflight import OR_PRUNE, ValuesFiles, failed, show, survey
from underway.core import Refused, Unavailable
from underway.install import Finding, read_given


async def check(*, values: ValuesFiles = (), options: Options = DEFAULTS) -> None:
    """Test whether a cluster is fit for an install. It changes nothing.

    Each line passes, warns or fails, and one that fails makes the command fail.

    Example: `underway check -n data -f values.yaml`

    Args:
        values: The values that will be installed. Give it again for more files; the later wins.
    """
    given = read_given(values) if values else None
    try:
        async with installation(options) as underway:
            found = await survey(underway, options, given, {})
        findings = found.findings
        if found.losses and not failed(findings):
            findings["values"] = Finding("warn", f"they would {found.losses}", OR_PRUNE)
    except (Refused, Unavailable) as error:
        findings = {"cluster": Finding("fail", str(error))}
    failures = failed(findings)
    if options.output == "text":
        show(findings)
    checks = [{"name": name, **asdict(each)} for name, each in findings.items()]
    verdict = f"Not fit for an install: {', '.join(failures)}." if failures else "Fit for an install."
    options.emit({"passed": not failures, "checks": checks}, f"\n{verdict}")
    if failures:
        sys.exit(1)

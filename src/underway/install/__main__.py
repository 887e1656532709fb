"""Writes the generated files of the chart in the folder that is given, and of the manual beside it."""

import sys
from pathlib import Path

from underway.install.chart import generated_files
from underway.install.reference import reference_page

chart = Path(sys.argv[1]).resolve()
for name, text in generated_files().items():
    (chart / name).write_text(text)
(chart.parent / "docs/reference.md").write_text(reference_page())

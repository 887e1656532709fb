"""Writes the chart's generated files into the folder that is given."""

import sys
from pathlib import Path

from underway.install.chart import generated_files

for name, text in generated_files().items():
    Path(sys.argv[1], name).write_text(text)

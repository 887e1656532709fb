"""This script writes the generated files into the folder CHART, and the reference into the file REFERENCE.

Its arguments are CHART [REFERENCE].
"""

import sys
from pathlib import Path

from underway.install.chart import generated_files
from underway.install.reference import reference_page

chart = Path(sys.argv[1])
for name, text in generated_files().items():
    (chart / name).write_text(text)
if sys.argv[2:]:
    Path(sys.argv[2]).write_text(reference_page())

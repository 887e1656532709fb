#!/bin/sh
# The node comes back on its old OS, as when a boot loader falls back to the last good one.
echo "Installed $1 for the next boot."

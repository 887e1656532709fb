#!/bin/sh
echo "upgrader: cannot install $1: the image is damaged" >&2
exit 1

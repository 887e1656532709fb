#!/bin/sh
# A node's `reboot`. It only leaves a note for the lab: no signal or system call could reach the real machine.
: >/run/reboot-requested

"""This module holds the shell script that is process 1 of an engine's pod, and the commands that steer it.

The script is POSIX shell. It restarts the engine at once, where a container restart would cost the kubelet's
backoff, and backs off only from the third exit in a row. A run of 30 s ends a row of kills, and one of 15
minutes a row of the engine's own failures, since the engine may load for long before it fails. A new
container holds the engine stopped until it is told to start.
"""

from underway.drivers import STATE_PATH, Launch

LINGER_S = 10

_SCRIPT = """\
mkdir -p {state}
rm -f {state}/pid {state}/started {state}/exits
exits=0
trap 'leaving=1; kill -{signal} "$engine" 2>/dev/null' TERM INT
trap : USR1
until [ "$leaving" ]; do
  sleep 1 & pace=$!
  if [ -e {state}/started ]; then
    read -r began _ </proc/uptime
    {command} &
    engine=$!
    echo "$engine" >{state}/pid
    [ -z "$leaving" ] && [ -e {state}/started ] || kill -{signal} "$engine"
    while wait "$engine"; code=$?; kill -0 "$engine" 2>/dev/null; do :; done
    engine=
    read -r ended _ </proc/uptime
    [ $((${{ended%.*}} - ${{began%.*}})) -lt $((code == 137 ? 30 : 900)) ] || exits=0
    exits=$((code == 0 ? 0 : exits + 1))
    echo "$exits $code" >{state}/exits
    rm -f {state}/pid
    [ $exits -lt 3 ] || {{ sleep $((exits < 7 ? 1 << (exits - 2) : 30)) & pace=$!; }}
  fi
  [ "$leaving" ] || wait "$pace" 2>/dev/null
done
exit 0
"""

STATE_SCRIPT = f"""\
for name in started pid; do [ ! -e {STATE_PATH}/$name ] || echo $name; done
! read -r exits 2>/dev/null <{STATE_PATH}/exits || echo "exits $exits\""""
"""This script prints whether the engine is to run, whether it does, its exits in a row, and the last code."""


def script(launch: Launch) -> str:
    return _SCRIPT.format(signal=launch.stop_signal, state=STATE_PATH, command=launch.command)


def start_command() -> list[str]:
    return ["sh", "-c", f": >{STATE_PATH}/started && kill -USR1 1"]


def hurry_command() -> list[str]:
    """Return a command that ends a backoff. The command starts no engine that is held stopped."""
    return ["sh", "-c", "kill -USR1 1"]


def stop_command(launch: Launch, patience_s: int) -> list[str]:
    """Return a command that stops the engine.

    The command wakes whatever is frozen, and repeats the signal: an engine may decline while it has data to
    store. It signals every process only where process 1 is the script above, and so only in an engine's
    container.
    """
    lines = f"""\
rm -f {STATE_PATH}/started
read -r first 2>/dev/null </proc/1/cmdline
case $first in *"mkdir -p {STATE_PATH}") kill -CONT 1; kill -CONT -1 2>/dev/null ;; esac
tenths=0
while read -r engine 2>/dev/null <{STATE_PATH}/pid; do
  [ $tenths -lt {patience_s * 10} ] || {{ echo "the engine did not stop within {patience_s} s"; exit 1; }}
  [ $((tenths % 20)) != 0 ] || {{ kill -{launch.stop_signal} "$engine"; kill -CONT "$engine"; }}
  tenths=$((tenths + 1))
  sleep 0.1
done
"""
    return ["sh", "-c", lines]


def linger_command() -> list[str]:
    """Return the preStop hook.

    When someone else ends the pod, the hook gives the masters time to move the engine's duties.
    """
    lines = f"""\
seconds=0
while [ -e {STATE_PATH}/started ] && [ $seconds -lt {LINGER_S} ]; do sleep 1; seconds=$((seconds + 1)); done
"""
    return ["sh", "-c", lines]


def set_aside_command(launch: Launch) -> list[str]:
    return ["sh", "-c", launch.set_aside]


def erase_command(launch: Launch) -> list[str]:
    """Return a command that erases the data. The command fails unless the engine is held stopped."""
    lines = f"""\
[ ! -e {STATE_PATH}/started ] && [ ! -e {STATE_PATH}/pid ] || {{ echo "the engine is running"; exit 1; }}
{launch.erase}
"""
    return ["sh", "-c", lines]

# Runs beside a fast shutdown of the process $server, and ends whatever that waits for in vain. It leaves the
# checkpoint alone, and the WAL senders in $ours until the checkpoint is written.

set +e
seen= staying= looks=0
while sleep 0.2 && kill -0 "$server" && [ $((looks += 1)) -le 300 ]; do
  before=$staying staying= on_disk=
  children=$(grep -ls "^PPid:.$server\$" /proc/[0-9]*/status | cut -d/ -f3 | tr '\n' ' ')
  for pid in $children; do
    case " $seen " in *" $pid "*) staying="$staying $pid" ;; esac
  done
  seen=$children
  # A server that is only slow still sees its processes go, or has them wait for the disk.
  [ "$staying" ] && [ "$staying" = "$before" ] || continue
  for pid in $staying; do grep -qs '^State:.D' "/proc/$pid/status" && on_disk=1; done
  stored=$(LC_ALL=C pg_controldata . | grep 'cluster state: *shut down')
  for pid in $staying; do
    title=$(tr -d '\0' <"/proc/$pid/cmdline")
    case ${title#postgres: *: } in
      "" | checkpointer* | logger* | "io worker"* | startup* | walreceiver* | walwriter* | "background writer"*) ;;
      archiver*) [ -z "$stored" ] || kill -KILL "-$pid" ;;
      walsender*) case "$stored/ $ours " in /*" $pid "*) ;; *) kill -TERM "$pid" ;; esac ;;
      # The server then stops as in a crash, which loses no commit.
      *) [ "$on_disk" ] || kill -KILL "$pid" ;;
    esac
  done
done

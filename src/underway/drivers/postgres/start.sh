# Starts the server as a standby, whatever it was before. A restart that the agent has planned keeps the
# incarnation and the posture. Any other begins a new incarnation, closed.

set -e
umask 077
export LC_ALL=C
run=$POSTGRES_RUN
plan=
if [ -e "$run/plan" ] && [ -e pgdata ]; then
  read -r plan source <"$run/plan"
  rm "$run/plan"
else
  [ ! -e "$run/copy" ] || sh -c "$POSTGRES_STOP_COPY"
  rm -rf "$run" pgdata.new setting-aside
  mkdir -p "$run"
  read -r incarnation </proc/sys/kernel/random/uuid
  printf "%s\nunderway.incarnation = '%s'\n" "$POSTGRES_SETTINGS" "$incarnation" >"$run/postgresql.conf"
  printf '%s' "$POSTGRES_CLOSED" >"$run/posture.conf"
  printf '%s' "$POSTGRES_CLOSED_HBA" >"$run/hba.conf"
  : >"$run/live.conf"
  : >"$run/live.good"
  printf '%s' "$incarnation" >"$run/incarnation"
  # A rewound engine is whole only once it has caught up with its source, and a closed one has none.
  [ ! -e rewound ] || discard
fi

serve() {
  : >pgdata/standby.signal
  unset LC_ALL
  exec postgres -D pgdata -c config_file="$run/postgresql.conf"
}

# Clients wait for an active that is demoted, and what was checked at its last start still holds.
# Only a clean shutdown leaves the statistics behind.
[ "$plan" != demote ] || [ ! -e pgdata/pg_stat/pgstat.stat ] || serve

# With no network. It keeps all WAL, since a rewind reads back to the last checkpoint in common.
alone() {
  rm -f "$1/standby.signal"
  postgres --single -D "$1" -c config_file="$run/postgresql.conf" -c synchronous_standby_names= \
    -c wal_keep_size=1TB -c max_slot_wal_keep_size=-1 -c exit_on_error=on -c log_statement=none \
    -c log_min_error_statement=panic -c log_min_duration_statement=-1 -c scram_iterations=1 postgres >/dev/null
}

# As `alone`, and notes where the WAL ended before. What follows that holds nobody's writes.
recover() {
  {
    echo "COPY (SELECT timeline_id, coalesce(pg_last_wal_replay_lsn(), pg_current_wal_flush_lsn())" \
      "FROM pg_control_checkpoint()) TO '$run/forked'"
    cat
  } | alone pgdata
  if [ "$(cut -f1 "$run/forked")" != "$(cut -f1 pgdata/underway.forked 2>/dev/null)" ]; then
    cp "$run/forked" pgdata/underway.forked
    sync pgdata/underway.forked
  fi
}

passwords() {
  printf 'ALTER ROLE "%s" PASSWORD $underway$%s$underway$\n' \
    app "$APPLICATION_PASSWORD" operator "$OPERATOR_PASSWORD" replicator "$PGPASSWORD"
}

# The agent keeps the applications' password, but cannot come in without these two.
own_passwords() { printf '%s\n' "$OPERATOR_PASSWORD" "$PGPASSWORD"; }

# The volume lists those that pods have had, since a rotation leaves a pod's environment as it is.
known_passwords() { grep -qsF "$(own_passwords | sha256sum)" pgdata/underway.own-passwords; }

note_passwords() {
  own_passwords | sha256sum >"$1/underway.own-passwords"
  passwords | sha256sum >"$1/underway.passwords"
}

follow() {
  mv "$run/posture.conf.next" "$run/posture.conf"
  mv "$run/hba.conf.next" "$run/hba.conf"
  rm -f "$run/copy" "$run/rewind-failed"
}

rewind() { pg_rewind --target-pgdata=pgdata --source-server="$source" "$@"; }

# A standby streams a new timeline from the start of the segment in which that forks. If it ends before it is
# past the fork, the short copy hides the parent's whole one, and it cannot start without a source.
drop_unfinished_segment() {
  for history in pgdata/pg_wal/*.history; do :; done
  [ -e "$history" ] || return 0
  while read -r timeline position _; do [ -z "$position" ] || parent=$timeline fork=$position; done <"$history"
  number=$(printf %08X%08X "0x${fork%/*}" $((0x${fork#*/} / segment_bytes)))
  segment=${history%.history}$number
  [ -e "$segment" ] && [ -e "pgdata/pg_wal/$(printf %08X "$parent")$number" ] || return 0
  pg_waldump --quiet --start="$fork" --limit=1 "$segment" 2>/dev/null || [ $? != 1 ] || rm "$segment"
}

case $plan in
  rewind)
    : >"$run/rewind-failed"
    if rewind --dry-run && set_aside_copy; then
      : >rewound
      sync rewound
      # It also succeeds where it has seen no fork, and done nothing.
      if ! rewind; then discard; elif [ -e pgdata/backup_label ]; then follow; else rm rewound; fi
    fi
    ;;
  adopt | adopt-diverged)
    [ "$plan" = adopt ] || set_aside pgdata
    discard
    mv pgdata.new pgdata
    follow
    ;;
  discard)
    discard
    rm -f "$run/copy"
    ;;
esac

# After a rollback, Underway 0.2.0 looks for the volume one level down.
[ "$POSTGRES_MAJOR" = 17 ] || [ -e data ] || ln -s . data || :

if [ ! -e pgdata ]; then
  rm -rf pgdata.new "$run/floor.conf"
  initdb --username=operator --auth=reject --encoding=UTF8 --locale=C --locale-provider=builtin \
    --builtin-locale=C.UTF-8 --data-checksums --wal-segsize=4 --no-sync pgdata.new >/dev/null
  { printf '%s\n' "$POSTGRES_SCHEMA"; passwords; } | alone pgdata.new
  note_passwords pgdata.new
  initdb --sync-only pgdata.new >/dev/null
  mv pgdata.new pgdata
fi

if [ ! -O pgdata ]; then
  owner=$(stat -c %u pgdata)
  echo "Fatal: the data belongs to user $owner, and the pod runs as $(id -u); set runAsUser to $owner, or reseed." >&2
  exit 1
fi

read -r major <pgdata/PG_VERSION
if [ "$major" != "$POSTGRES_MAJOR" ]; then
  echo "The volume holds PostgreSQL $major, and the image is of $POSTGRES_MAJOR. Nothing was changed." >&2
  exit 1
fi

# A standby cannot start with less of these than the data was last written with.
floor() { [ "$2" -le "$3" ] || echo "$1 = $2" >>"$run/floor.conf"; }
: >"$run/floor.conf"
crashed=
while IFS=: read -r name value; do
  case $name in
    "Database cluster state") case $value in *production | *"shutting down" | *"crash recovery") crashed=1 ;; esac ;;
    "Bytes per WAL segment") segment_bytes=$((value)) ;;
    "max_connections setting") floor max_connections $value "$WANTED_MAX_CONNECTIONS" ;;
    "max_worker_processes setting") floor max_worker_processes $value "$WANTED_MAX_WORKER_PROCESSES" ;;
    "max_wal_senders setting") floor max_wal_senders $value "$WANTED_MAX_WAL_SENDERS" ;;
    "max_prepared_xacts setting") floor max_prepared_transactions $value "$WANTED_MAX_PREPARED_TRANSACTIONS" ;;
    "max_locks_per_xact setting") floor max_locks_per_transaction $value "$WANTED_MAX_LOCKS_PER_TRANSACTION" ;;
  esac
done <<END
$(pg_controldata pgdata)
END
# Nor can it start with a logical slot and a lower wal_level. Only such a slot's state names a database.
case $POSTGRES_SETTINGS in
  *"wal_level = 'logical'"*) ;;
  *)
    for state in pgdata/pg_replslot/*/state; do
      case $state in */underway_*/state | *"*"*) continue ;; esac
      [ "$(head -c 84 "$state" | tail -c 4 | tr -d '\0' | wc -c)" -gt 0 ] || continue
      echo "wal_level = logical" >>"$run/floor.conf"
      break
    done
    ;;
esac

if [ -z "$plan" ]; then
  # The kubelet may have opened it to the pod's group.
  chmod 700 pgdata
  [ -n "$crashed" ] || [ -e pgdata/backup_label ] || drop_unfinished_segment
  # A kept volume can meet a new Secret.
  if known_passwords; then
    :
  elif [ "$(passwords | sha256sum)" = "$(cat pgdata/underway.passwords 2>/dev/null)" ]; then
    own_passwords | sha256sum >>pgdata/underway.own-passwords || :
  elif [ -e pgdata/underway.passwords ] || [ -e pgdata/underway.own-passwords ]; then
    passwords | recover
    note_passwords pgdata
    crashed=
  fi
else
  # A copy or a rewind has brought its source's list.
  known_passwords || own_passwords | sha256sum >>pgdata/underway.own-passwords || :
fi
# As a standby of nobody, it might wait for ever for the end of a transaction that the crash has ended.
# A base backup only looks as if it had crashed.
[ -z "$crashed" ] || [ -e pgdata/backup_label ] || recover </dev/null

serve

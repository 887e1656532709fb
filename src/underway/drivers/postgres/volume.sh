# What may be done to the data while the server is stopped. The working folder is the volume.

discard() {
  # In one step, so that half a data folder is never taken for a whole one.
  rm -rf discarded
  [ ! -e pgdata ] || mv pgdata discarded
  rm -rf discarded rewound
}

kilobytes() { du -sk "$@" 2>/dev/null | awk '{ sum += $1 } END { print sum }'; }

has_room() { [ "$(df -Pk . | awk 'END { print $4 }')" -gt "$1" ]; }

# Only a person deletes what is set aside, so each folder gets a name of its own.
set_aside() {
  first=set-aside-$(date -u +%Y%m%dT%H%M%SZ)
  folder=$first number=1
  while [ -e "$folder" ]; do number=$((number + 1)); folder=$first-$number; done
  mv "$1" "$folder" && sync .
}

# It leaves as much room as it takes.
keep() {
  rm -rf setting-aside
  has_room $((2 * $(kilobytes "$@"))) || return
  if mkdir setting-aside && cp -a "$@" setting-aside/ && sync setting-aside/pg_wal/0*; then
    set_aside setting-aside
  else
    rm -rf setting-aside
    return 1
  fi
}

# Every change that only this engine has is in its WAL. The rest is kept where that is cheap.
set_aside_copy() {
  { [ "$(kilobytes pgdata set-aside*)" -lt 1048576 ] && keep pgdata/*; } || keep pgdata/pg_wal
}

# Nothing is known here of the other copies, so all is kept. That takes no room.
erase() { { [ ! -e pgdata ] || set_aside pgdata; } && discard; }

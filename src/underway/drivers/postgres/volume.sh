# What may be done to the data while the server is stopped. The working folder is the volume.

discard() {
  # In one step, so that half a data folder is never taken for a whole one.
  rm -rf discarded
  [ ! -e pgdata ] || mv pgdata discarded
  rm -rf discarded rewound
}

kilobytes() { du -sk "$1" | cut -f1; }

has_room() { [ "$(df -Pk . | awk 'END { print $4 }')" -gt "$1" ]; }

# The earlier copy goes only once the new one is whole.
keep() {
  rm -rf set-aside.new
  if mkdir set-aside.new && cp -a "$@" set-aside.new/ && sync set-aside.new/pg_wal/0*; then
    rm -rf set-aside && mv set-aside.new set-aside
  else
    rm -rf set-aside.new
    return 1
  fi
}

# Every change that only this engine has is in its WAL. The rest is kept where that is cheap.
set_aside_copy() {
  size=$(kilobytes pgdata)
  { [ "$size" -lt 1048576 ] && has_room $((2 * size)) && keep pgdata/*; } || keep pgdata/pg_wal
}

set_aside_whole() {
  rm -rf set-aside
  mv pgdata set-aside
}

erase() {
  if [ ! -e pgdata ]; then
    :
  elif has_room "$(kilobytes pgdata)"; then
    set_aside_whole
  else
    keep pgdata/pg_wal || true
  fi
  discard
}

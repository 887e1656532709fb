# What may be done to the data while the server is stopped. The working folder is the volume.

discard() {
  # In one step, so that half a data folder is never taken for a whole one.
  rm -rf discarded
  [ ! -e pgdata ] || mv pgdata discarded
  rm -rf discarded rewound
}

kilobytes() { du -sk "$1" | cut -f1; }

has_room() { [ "$(df -Pk . | awk 'END { print $4 }')" -gt "$1" ]; }

# Every change that only this engine has is in its WAL. The rest is kept where that is cheap.
set_aside_wal() {
  rm -rf set-aside
  mkdir set-aside
  cp -a pgdata/pg_wal set-aside/ || rm -rf set-aside
}

set_aside_copy() {
  size=$(kilobytes pgdata)
  if [ "$size" -lt 1048576 ] && has_room $((2 * size)); then
    rm -rf set-aside
    cp -a pgdata set-aside || set_aside_wal
  else
    set_aside_wal
  fi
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
    set_aside_wal
  fi
  discard
}

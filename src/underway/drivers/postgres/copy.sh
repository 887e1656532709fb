# Takes a base backup beside the running server, and says in the file `copy` how that has ended.

rm -rf pgdata.new
# It would outrank the file that has the present password.
unset PGPASSWORD
if [ -z "$blank" ] && ! has_room "$(kilobytes pgdata)"; then
  outcome=no-room
elif pg_basebackup --dbname="$source" --pgdata=pgdata.new --checkpoint=fast --no-manifest --no-password \
  --no-clean; then
  outcome=done
else
  if has_room 16384; then outcome=failed; else outcome=no-room; fi
  rm -rf pgdata.new
fi
echo "$outcome $way $$" >"$POSTGRES_RUN/copy"

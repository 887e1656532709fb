# Takes a base backup beside the running server, and says in the file `copy` how far it is.

say() { echo "$1 $way $$" >"$POSTGRES_RUN/copy"; }

say running
rm -rf pgdata.new
if [ -z "$blank" ] && ! has_room "$(kilobytes pgdata)"; then
  say no-room
elif pg_basebackup --dbname="$source" --pgdata=pgdata.new --checkpoint=fast --no-manifest --no-password; then
  say done
else
  say failed
fi

# Runs on the host. An entry holds the folder "files", which a box wrote, and the host's record of it.
# Nothing here follows a link in that folder.
set -eu
export LC_ALL=C
action=$1 shelf=$2 entry=$2/$3 folder=$4 writer=$5 limit=$6

checksum() { (cd "$1" && find . -type f -exec cksum {} + | sort | cksum); }

[ "$action" = put ] || [ -d "$entry" ] || exit 0
umask 077
mkdir -p "$shelf"
work=$(mktemp -d "$shelf/.work.XXXXXX")
trap 'rm -rf "$work"' EXIT

if [ "$action" = take ]; then
  mv -T "$entry" "$work"
  read -r _ by sum <"$work/record"
  [ -z "$writer" ] || [ "$writer" = "$by" ] || exit 0
  [ "$(checksum "$work/files")" = "$sum" ] || { echo "it is damaged" >&2; exit 1; }
  mv -T "$work/files" "$folder"
  exit
fi

mv -T "$folder" "$work/files"
[ -d "$work/files" ] && [ ! -L "$work/files" ] || exit 0
[ -n "$(find "$work/files" -type f -print -quit)" ] || exit 0
# A small disk keeps room for builds.
limit=$(df -Pk "$shelf" | awk -v limit="$limit" 'END { printf "%.0f", $4 * 512 < limit ? $4 * 512 : limit }')
size=$(du -sb "$work/files" | cut -f 1)
[ "$size" -le $((limit / 2)) ] || { echo "it is over half of the room for all projects (PORTYARD_COMPILE_CACHE)" >&2; exit 1; }
echo "$size $writer $(checksum "$work/files")" >"$work/record"
rm -rf "$entry"
mv -T "$work" "$entry"

cd "$shelf"
total=0
for name in $(ls -t); do
  size=
  read -r size _ 2>/dev/null <"$name/record" || true
  case $size in '' | *[!0-9]*) size=$((limit + 1)) ;; esac
  if [ $((total + size)) -le "$limit" ]; then total=$((total + size)); else rm -rf "./$name"; fi
done
find . -mindepth 1 -maxdepth 1 \( -mtime +30 -o -name '.work.*' -mtime +0 \) -exec rm -rf {} +

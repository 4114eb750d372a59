cd "$SRC"
for file; do
  divides_anew=$(grep -c '__future__.*division' "./$file" || true)
  if [ -n "$(python3 -m tabnanny "./$file" 2>&1)" ]; then expand -i "./$file" >/tmp/expanded && cat /tmp/expanded >"./$file"; fi
  python3 -m fissix --write --nobackups --no-diffs "./$file"
  # Integers divide otherwise in Python 3, so a generated table could be wrong unseen.
  if [ "$divides_anew" = 0 ] && python3 -m tokenize -e "./$file" | grep -w -e SLASH -e SLASHEQUAL; then exit 1; fi
done

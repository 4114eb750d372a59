# Adds the user's apt repositories and their keys.
set -eu
mkdir -p /etc/apt/keyrings
for key in key-*; do
  [ ! -e "$key" ] || install -m 644 "$key" /etc/apt/keyrings/
done
install -m 644 extra.list /etc/apt/sources.list.d/portyard.list

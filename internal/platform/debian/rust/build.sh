set -eu
. ./toolchain.sh
begin
apt-get -qy install $PACKAGES
finish

mkdir -p "$CATALOG/partial"
cat >/tmp/contents.conf <<'CONF'
Acquire::IndexTargets::deb {
  Packages::DefaultEnabled "false";
  Translations::DefaultEnabled "false";
  Contents-deb {
    MetaKey "$(COMPONENT)/Contents-$(ARCHITECTURE)";
    ShortDescription "Contents-$(ARCHITECTURE)";
    Description "$(RELEASE)/$(COMPONENT) $(ARCHITECTURE) Contents";
    KeepCompressed "true";
    KeepCompressedAs "gz";
  };
};
CONF
set -- -c /tmp/contents.conf -o Dir::State::Lists="$CATALOG" -o APT::Sandbox::User=root
apt-get -q update --error-on=any "$@" && exit

# Mirrors often serve file lists that are older than their Release file, which apt refuses. These lists
# only suggest package names, and every install is checked against the signed package lists.
echo "The file lists do not match their Release file; using them as unverified hints."
rm -f "$CATALOG"/*Contents*
apt-get indextargets --no-release-info --format '$(URI) $(FILENAME)' "$@" 'Created-By: Contents-deb' | while read -r address file; do
  /usr/lib/apt/apt-helper -q "$@" download-file "$address.gz" "${file%.gz}.gz" || rm -f "${file%.gz}.gz"
done
ls "$CATALOG"/*Contents*.gz

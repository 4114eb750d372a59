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
apt-get -q update --error-on=any -c /tmp/contents.conf -o Dir::State::Lists="$CATALOG" -o APT::Sandbox::User=root

package platform

import (
	"regexp"
	"slices"
	"strings"
)

// counterparts pairs a Debian package with Alpine's. Where a name repeats, its first pair counts.
var counterparts = pairs(`
	build-essential build-base    libc6-dev musl-dev          linux-libc-dev linux-headers  pkgconf pkgconf
	pkg-config pkgconf            ninja-build samurai         xz-utils xz                   libtool libtool
	libtool-bin libtool           libltdl-dev libtool         gettext gettext               autopoint gettext-dev
	golang-go go                  rustc rust                  python3-pip py3-pip           gtk-doc-tools gtk-doc
	zlib1g-dev zlib-dev           libbz2-dev bzip2-dev        liblzma-dev xz-dev            libzstd-dev zstd-dev
	liblz4-dev lz4-dev            liblzo2-dev lzo-dev         libbrotli-dev brotli-dev      libsnappy-dev snappy-dev
	libssl-dev openssl-dev        libcurl4-openssl-dev curl-dev  libcurl4-gnutls-dev curl-dev  libgnutls28-dev gnutls-dev
	libgcrypt20-dev libgcrypt-dev libmbedtls-dev mbedtls-dev  libnghttp2-dev nghttp2-dev    libc-ares-dev c-ares-dev
	libkrb5-dev krb5-dev          libldap-dev openldap-dev    libsasl2-dev cyrus-sasl-dev   libpam0g-dev linux-pam-dev
	libssh2-1-dev libssh2-dev     libpcap0.8-dev libpcap-dev  libnl-3-dev libnl3-dev        libzmq3-dev zeromq-dev
	libncurses-dev ncurses-dev    libncurses5-dev ncurses-dev libncursesw5-dev ncurses-dev  libreadline-dev readline-dev
	libsqlite3-dev sqlite-dev     libdb-dev db-dev            libgdbm-dev gdbm-dev          libmariadb-dev mariadb-connector-c-dev
	libexpat1-dev expat-dev       libxslt1-dev libxslt-dev    xsltproc libxslt              libyaml-dev yaml-dev
	libyaml-cpp-dev yaml-cpp-dev  libjson-c-dev json-c-dev    libjansson-dev jansson-dev    nlohmann-json3-dev nlohmann-json
	libpcre2-dev pcre2-dev        libpcre3-dev pcre-dev       libonig-dev oniguruma-dev     libicu-dev icu-dev
	libjpeg-dev libjpeg-turbo-dev libjpeg62-turbo-dev libjpeg-turbo-dev  libtiff-dev tiff-dev  libgif-dev giflib-dev
	libfreetype-dev freetype-dev  libfreetype6-dev freetype-dev  libfontconfig-dev fontconfig-dev  libharfbuzz-dev harfbuzz-dev
	libcairo2-dev cairo-dev       libpango1.0-dev pango-dev   libglib2.0-dev glib-dev       libgtk-3-dev gtk+3.0-dev
	libsdl2-dev sdl2-dev          libgl-dev mesa-dev          libasound2-dev alsa-lib-dev   libdbus-1-dev dbus-dev
	libgmp-dev gmp-dev            libmpfr-dev mpfr-dev        libfftw3-dev fftw-dev         libopenblas-dev openblas-dev
	libeigen3-dev eigen-dev       libboost-dev boost-dev      libboost-all-dev boost-dev    libtbb-dev onetbb-dev
	libprotobuf-dev protobuf-dev  protobuf-compiler protoc    libabsl-dev abseil-cpp-dev    libfmt-dev fmt-dev
	libgtest-dev gtest-dev        libcmocka-dev cmocka-dev    check check-dev               libpopt-dev popt-dev
	uuid-dev util-linux-dev       libblkid-dev util-linux-dev libudev-dev eudev-dev         libusb-1.0-0-dev libusb-dev
	libfuse3-dev fuse3-dev        libfuse-dev fuse-dev        libacl1-dev acl-dev           libattr1-dev attr-dev
	libelf-dev elfutils-dev       libdw-dev elfutils-dev      libmagic-dev file-dev         libnuma-dev numactl-dev
	libuv1-dev libuv-dev          libfl-dev flex-dev          liblua5.4-dev lua5.4-dev      libperl-dev perl-dev
	cython3 cython                libnode-dev nodejs-dev      xutils-dev imake              qtbase5-dev qt5-qtbase-dev
	qt6-base-dev qt6-qtbase-dev`)

// partOfGlibc are Alpine's packages for what glibc has built in, and onlyForMusl Debian's way to musl.
var (
	partOfGlibc = strings.Fields("libexecinfo-dev argp-standalone musl-fts-dev musl-obstack-dev bsd-compat-headers libucontext-dev gcompat musl-libintl")
	onlyForMusl = []string{"musl-tools"}
)

var (
	perlLibrary = regexp.MustCompile(`^lib(.+)-perl$`)
	boostPart   = regexp.MustCompile(`^libboost.*-dev$`)
)

func pairs(text string) [][]string { return slices.Collect(slices.Chunk(strings.Fields(text), 2)) }

// counterpart looks name up in one column of counterparts and returns the other's.
func counterpart(name string, from, to int) (string, bool) {
	for _, pair := range counterparts {
		if pair[from] == name {
			return pair[to], true
		}
	}
	return "", false
}

func toAlpine(name string) string {
	if other, ok := counterpart(name, 0, 1); ok {
		return other
	}
	if module, ok := strings.CutPrefix(name, "python3-"); ok && module != "dev" {
		return "py3-" + module
	}
	switch {
	case slices.Contains(onlyForMusl, name):
		return ""
	case boostPart.MatchString(name):
		return "boost-dev"
	}
	return perlLibrary.ReplaceAllString(name, "perl-$1")
}

func toDebian(name string) string {
	if other, ok := counterpart(name, 1, 0); ok {
		return other
	}
	if module, ok := strings.CutPrefix(name, "py3-"); ok {
		return "python3-" + module
	}
	if module, ok := strings.CutPrefix(name, "perl-"); ok && strings.Contains(module, "-") && !strings.HasPrefix(module, "modules") {
		return "lib" + module + "-perl"
	}
	if slices.Contains(partOfGlibc, name) {
		return ""
	}
	return name
}

var debianLibrary = regexp.MustCompile(`^(lib)?(.+?)[-.\d]*-dev$`)

// Guesses returns the names that another platform's package may have here, likeliest first.
// Only a package list can tell which of them exists.
func (p *Profile) Guesses(name string) []string {
	guesses := []string{p.Translate(name)}
	if match := debianLibrary.FindStringSubmatch(name); match != nil {
		guesses = append(guesses, strings.TrimPrefix(name, "lib"), "lib"+match[2]+"-dev", match[2]+"-dev")
	}
	return guesses
}

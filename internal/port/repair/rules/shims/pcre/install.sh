# Installs the stand-in where builds look for PCRE. It is linked into each program that uses it.
set -e
cd "$(dirname "$0")"
lib=/usr/local/lib
mkdir -p $lib/pkgconfig /usr/local/include /usr/local/bin
cc -O2 -fPIC -fvisibility=hidden -std=gnu11 -xc -c -o $lib/pcre-stand-in.o pcre.c.txt
ar rc $lib/libpcre-stand-in.a $lib/pcre-stand-in.o
echo "INPUT($lib/libpcre-stand-in.a -lpcre2-8)" >$lib/libpcre.so
cp pcre.h /usr/local/include/
printf 'Name: libpcre\nDescription: PCRE through PCRE2\nVersion: 8.45\nLibs: -L%s -lpcre\n' $lib >$lib/pkgconfig/libpcre.pc
install pcre-config /usr/local/bin/

# Takes the host-speed layer out, which leaves a root that is riscv64 throughout.
set -eu
sed -i '/^# A host-speed interpreter/,$d' /etc/python3.*/sitecustomize.py
# Each twin stays where it is diverted to, behind a link: moving it would copy it into this layer.
perl -lne 'my ($path, $name) = m{^(.*/(.+))\.emulated$} or next; unlink $path; symlink "$name.emulated", $path or die "$path: $!"' \
  /var/lib/dpkg/diversions
exec rm -rf /usr/lib/portyard /usr/lib/x86_64-linux-gnu /lib64 /usr/lib/gcc-cross /usr/libexec/gcc-cross \
  /usr/riscv64-linux-gnu /etc/dpkg/dpkg.cfg.d/portyard-switch /usr/lib/python3.*/lib-dynload/*x86_64* /usr/lib/python3.*/*x86_64* \
  /usr/lib/go-*/pkg/host /usr/lib/go-*/pkg/tool/linux_amd64 /root/.cache/go-build \
  /usr/bin/*.host /usr/include/c++/*/riscv64-linux-gnu /usr/lib/gcc/*/*/include-fixed \
  /usr/lib/rustlib/x86_64-unknown-linux-gnu /usr/lib/llvm-*/bin/x86_64-*.cfg

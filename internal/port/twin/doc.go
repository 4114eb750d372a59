// Package twin decides whether a port behaves like its twin: the same source, built for amd64.
//
// It is given a Machine for each side, and builds nothing itself.
//
// Programs are started once on each side, which is enough when they agree. When they do not, the
// start is repeated in turns: twin, port, twin, port, twin. A clock that the twin shows alike
// before and after must read the same in between, and a random or racy program is likely to
// disagree with itself. Only what the twin always does, and the port never does, is a difference.
// Last, the twin is started under qemu-x86_64: if it then behaves like the port, the emulator is
// to blame.
//
// Tests are run on the twin only when some fail on the port. A case that passes on the twin is run
// again on the port, and then on the twin under qemu-x86_64, to tell a flaky case and an
// emulator's fault from a real difference.
package twin

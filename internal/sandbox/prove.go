package sandbox

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"encoding/binary"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/distro"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/images"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

// Finding is a Check with its remedy apart.
type Finding struct{ Name, State, Detail, Remedy string }

// Check returns the finding with its remedy in the detail.
func (f Finding) Check() Check {
	if f.Remedy != "" {
		f.Detail += ": " + f.Remedy
	}
	return Check{Name: f.Name, State: f.State, Detail: f.Detail}
}

// proofScript prints what works in a container. Where signals are refused, the later trials could hang.
const proofScript = `sleep 60 &
kill -9 $! || { echo "signal refused"; exit 0; }
echo "signal yes"
: >/tmp/file; ! chown 65534:65534 /tmp/file || echo "ids yes"
timeout -s KILL 30 /crash; echo "crash $?"
[ -n "$TO_HOST" ] && command -v bash >/dev/null || exit 0
problem=$(timeout -s KILL 20 bash -c 'exec 3<>"/dev/tcp/$TO_HOST/$TO_PORT"' 2>&1) && echo "network yes" || echo "network ${problem##*: }."`

const proofTimeout = 5 * time.Minute

// Prove starts a container with the settings of a job's, and tries in it what jobs rely on. It needs
// no sandbox image: the container borrows the host's /usr.
func (p *Pool) Prove(ctx context.Context) []Finding {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	peer := p.firstPeer()
	output, err := p.runProof(ctx, peer)
	if err != nil {
		return []Finding{{"start", CheckFailed, "no container starts: " + err.Error(), p.startRemedy(err)}}
	}
	return p.judgeProof(engine.ReadPairs(output), peer)
}

// firstPeer returns the server that an install in a box would connect to, which has no Host if none is known.
func (p *Pool) firstPeer() *url.URL {
	mirror, err := url.Parse(cmp.Or(p.cfg.Sources.DebianMirror, distro.BootstrapMirror(), distro.DebianMirror()))
	if err != nil || mirror.Host == "" || p.cfg.Network == "none" {
		return &url.URL{}
	}
	proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: mirror}) // a bad one is no proxy
	return cmp.Or(proxy, mirror)
}

func (p *Pool) runProof(ctx context.Context, peer *url.URL) (string, error) {
	e := p.engine
	if err := e.Ready(ctx); err != nil {
		return "", err
	}
	c := engine.Container{Name: engine.NewName(), Job: "proof", Arch: e.Arch}
	c.Image = images.TrialName(c.Name)
	if err := p.images.Import(ctx, c.Image, c.Arch, proofRoot()); err != nil {
		return "", err
	}
	defer func() { _, _ = e.Output(context.WithoutCancel(ctx), "rmi", c.Image) }() // or else `clean --old-images` does
	port := cmp.Or(peer.Port(), map[string]string{"https": "443"}[peer.Scheme], "80")
	c.Env = []string{"PATH=/usr/bin", "LC_ALL=C", "TO_HOST=" + peer.Hostname(), "TO_PORT=" + port}
	c.Flags = append(p.limitFlags(), "--rm", engine.Mount("/usr", "/usr", true))
	var output strings.Builder
	err := e.RunScript(ctx, c, proofScript, engine.Process{Stdout: &output})
	return output.String(), err
}

func (p *Pool) startRemedy(err error) string {
	switch text := err.Error(); {
	case p.engine.Capabilities == nil:
		return ""
	case strings.Contains(text, "/dev/net/tun"):
		return "load the kernel's tun module and let this user open /dev/net/tun, or set PORTYARD_SANDBOX_NETWORK=host"
	case strings.Contains(text, "slirp4netns"), strings.Contains(text, "pasta"):
		return p.engine.Release.Install("slirp4netns passt")
	case strings.Contains(text, "newuidmap"):
		return p.engine.Release.Install("uidmap")
	}
	return "mend what `" + p.engine.Name + " info` reports, and check the PORTYARD_SANDBOX_ settings"
}

func (p *Pool) judgeProof(facts map[string]string, peer *url.URL) []Finding {
	release := p.engine.Release
	if facts["signal"] != "yes" {
		return []Finding{{"signals", CheckFailed, "a container's processes cannot signal each other, so timeouts and crashes would hang",
			"look for AppArmor's refusal in `sudo journalctl -k`; Docker and rootless podman have other profiles"}}
	}
	findings := []Finding{{"signals", CheckOK, "a container starts, and its processes can be killed", ""}}
	add := func(name, state, detail, remedy string) {
		findings = append(findings, Finding{name, state, detail, remedy})
	}
	if facts["ids"] == "" {
		add("user ids", CheckFailed, "a container has too few, so packages cannot be installed", release.Install("uidmap")+
			", then `sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 $USER && podman system migrate`")
	}
	switch illegalInstruction := "132"; {
	case !p.emulated() && p.engine.Arch != platform.RISCV64:
	case facts["crash"] == illegalInstruction:
		add("programs", CheckOK, "a riscv64 program starts in it, and ends when it crashes", "")
	default:
		add("programs", CheckFailed, "a riscv64 program that must crash ended with the status "+facts["crash"],
			release.Install(release.EmulatorPackage())+", then `sudo portyard setup --emulator` on the engine's host")
	}
	switch facts["network"] {
	case "":
		add("network", CheckWarning, "not tried", "that takes bash, a known Debian mirror, and a PORTYARD_SANDBOX_NETWORK other than none")
	case "yes":
		add("network", CheckOK, "it reaches "+peer.Host, "")
	default:
		add("network", CheckFailed, "a container cannot reach "+peer.Host+" ("+cmp.Or(strings.TrimSuffix(facts["network"], "."), "no answer")+")",
			"check the firewall's forwarding, or set http_proxy or PORTYARD_DEBIAN_MIRROR; a server on loopback needs PORTYARD_SANDBOX_NETWORK=host")
	}
	return findings
}

// proofRoot is a root whose programs are those of a /usr mounted in it, and /crash.
func proofRoot() *bytes.Buffer {
	var root bytes.Buffer
	archive, crash := tar.NewWriter(&root), crashingProgram()
	// Writing to memory cannot fail.
	for _, name := range []string{"etc/", "tmp/", "usr/"} {
		_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755})
	}
	for _, name := range []string{"bin", "lib", "lib64"} {
		_ = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: "usr/" + name, Mode: 0o777})
	}
	_ = archive.WriteHeader(&tar.Header{Name: "crash", Mode: 0o755, Size: int64(len(crash))})
	_, _ = archive.Write(crash)
	_ = archive.Close()
	return &root
}

// crashingProgram returns a riscv64 program whose code is all zeros, which is an illegal instruction.
func crashingProgram() []byte {
	const address, headerSize, segmentSize, size = 0x10000, 64, 56, 4096
	header := elf.Header64{
		Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_RISCV), Version: 1, Entry: address + headerSize + segmentSize,
		Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	segment := elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: address, Filesz: size, Memsz: size, Align: size}
	program := make([]byte, size)
	_, _ = binary.Encode(program, binary.LittleEndian, header) // both fit
	_, _ = binary.Encode(program[headerSize:], binary.LittleEndian, segment)
	return program
}

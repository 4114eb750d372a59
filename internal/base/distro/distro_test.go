package distro

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRemediesFitTheRelease(t *testing.T) {
	for _, test := range []struct {
		release, remedy string
		supported       bool
	}{
		{"ID=debian\nVERSION_ID=\"11\"\n", "apt-get install qemu-user-static", false},
		{"ID=debian\nVERSION_ID=\"12\"\n", "apt-get install qemu-user-static", true},
		{"ID=debian\nVERSION_ID=\"13\"\n", "apt-get install qemu-user-binfmt", true},
		{"ID=debian\nVERSION_CODENAME=forky\n", "apt-get install qemu-user-binfmt", true},
		{"VERSION_ID=\"22.04\"\nID=ubuntu\nID_LIKE=debian\n", "apt-get install qemu-user-static", false},
		{"VERSION_ID=\"24.04\"\nID=ubuntu\nID_LIKE=debian\n", "apt-get install qemu-user-static", true},
		{"VERSION_ID=\"26.04\"\nID=ubuntu\nID_LIKE=debian\n", "apt-get install qemu-user-binfmt", true},
		{"ID=linuxmint\nID_LIKE=\"ubuntu debian\"\nVERSION_ID=\"22\"\n", "apt-get install qemu-user-static", true},
		{"ID=fedora\nVERSION_ID=42\n", "what Debian calls qemu-user-static", true},
	} {
		r := Parse(test.release)
		if got := r.Install(r.EmulatorPackage()); !strings.Contains(got, test.remedy) || r.Supported() != test.supported {
			t.Errorf("%q: supported %v, with the remedy %q; want %v and %q", test.release, r.Supported(), got, test.supported, test.remedy)
		}
	}
}

func TestAVendorsRepositoryIsNotTakenForDebians(t *testing.T) {
	list := filepath.Join(t.TempDir(), "debian.list")
	if err := os.WriteFile(list, []byte("# http://old.example/debian\nhttps://cloud.example/debian\tpriority:1\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	const vendor, known = "https://vendor.example/stable/debian/\n", "http://known.example/debian"
	for _, test := range []struct{ targets, known, want string }{
		{"https://vendor.example/debian/\nmirror+file:" + list + "/\n" + vendor, known, "https://cloud.example/debian"},
		{"mirror+file:/absent/debian.list/\n" + vendor, known, known},
		{vendor + "http://near.example/debian/\n", known, "http://near.example/debian"},
		{"http://campus.example/pub/debian/\n", "", "http://campus.example/pub/debian"},
		{"", known, known},
	} {
		if got := pickMirror(test.targets, test.known); got != test.want {
			t.Errorf("from %q it took %q, want %q", test.targets, got, test.want)
		}
	}
}

func TestAHostWithoutDebiansToolsTakesTheFallback(t *testing.T) {
	const mirror = "http://known.example/debian"
	t.Setenv("PATH", t.TempDir())
	t.Setenv(FallbackSetting, mirror)
	if got := DebianMirror(); got != mirror {
		t.Errorf("got %q", got)
	}
}

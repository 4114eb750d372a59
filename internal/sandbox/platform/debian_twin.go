package platform

import "strings"

// debianTwin is Debian for amd64. Its images are made by the riscv64 images' scripts where they can be,
// with those of debian/amd64 added.
func debianTwin() *Profile {
	twin := *debian
	twin.Arch, twin.Title, twin.Triplet = AMD64, debian.Title+" for amd64", "x86_64-pc-linux-gnu"
	twin.Accelerates, twin.LayerEnv = false, nil
	forAMD64 := strings.NewReplacer(RISCV64, AMD64).Replace
	twin.Scripts.Install, twin.Scripts.Catalog = forAMD64(debian.Scripts.Install), forAMD64(debian.Scripts.Catalog)
	twin.ReadPackages = debianPackageReader(AMD64)
	twin.base = func(sources Sources, _ bool) ([]Layer, error) {
		base := scripted(AMD64, "debian/amd64/base", packagesSetting(debianPackages), "SUITE="+DebianSuite, "MIRROR="+sources.DebianMirror)
		base.Files["apt.conf"] = []byte(forAMD64(script("debian/base/apt.conf")))
		base.Files["dpkg.cfg"] = []byte(script("debian/base/dpkg.cfg"))
		return debianLayers(base, sources)
	}
	return &twin
}

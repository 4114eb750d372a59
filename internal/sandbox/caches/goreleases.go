package caches

import "path/filepath"

// GoReleasesMount is where a box sees the releases of Go that the node has fetched.
const GoReleasesMount = "/run/portyard/go"

// GoReleases returns the folder of those releases. The node may add one while a box runs.
func GoReleases(root string) string { return filepath.Join(root, "go-releases-v1") }

func openGoReleases(box Box) Cache {
	return Cache{Mounts: []Mount{{Source: GoReleases(box.Root), Target: GoReleasesMount, ReadOnly: true}}}
}

func goReleaseFolders(root string) []string { return []string{GoReleases(root)} }

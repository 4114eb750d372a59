package home

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/fileutil"
)

// Find returns the state home without creating it. The first of these wins: chosen (the --home
// flag), PORTYARD_HOME, ATESOR_HOME, a .portyard folder in the working directory, /workspace inside
// a container, and the XDG data folder.
func Find(chosen string) (Home, error) {
	root := cmp.Or(chosen, os.Getenv("PORTYARD_HOME"), os.Getenv("ATESOR_HOME"))
	switch {
	case root != "":
	case isFolder(".portyard"):
		root = ".portyard"
	case inContainer() && isFolder(containerRoot):
		root = containerRoot
	default:
		if root = dataFolder("portyard"); root == "" {
			return Home{}, errors.New("there is no home folder to keep state in: pass --home or set PORTYARD_HOME")
		}
	}
	root, err := absolute(root)
	return Home{Root: root}, err
}

// AtesorHomes returns the homes of Atesor whose cache and examples belong in h.
func (h Home) AtesorHomes() []string {
	candidates := []string{h.Root}
	if root := os.Getenv("ATESOR_HOME"); root != "" {
		candidates = append(candidates, root)
	}
	// Only the default home adopts Atesor's default home.
	if usual, err := absolute(dataFolder("portyard")); err == nil && usual == h.Root {
		candidates = append(candidates, dataFolder("atesor-ai"))
	}
	var found []string
	for _, candidate := range candidates {
		root, err := absolute(candidate)
		if err == nil && isFolder(filepath.Join(root, "data")) && !slices.Contains(found, root) {
			found = append(found, root)
		}
	}
	return found
}

// absolute expands the "~" that a .env file leaves in place, and resolves links so that one home has
// one name.
func absolute(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = user + path[1:]
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return resolveLinks(path), nil
}

func resolveLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolveLinks(parent), filepath.Base(path))
	}
	return path
}

func dataFolder(program string) string { return xdgFolder("XDG_DATA_HOME", ".local/share", program) }

func configFolder(program string) string { return xdgFolder("XDG_CONFIG_HOME", ".config", program) }

func xdgFolder(variable, fallback, program string) string {
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, program)
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(user, fallback, program)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func inContainer() bool {
	return fileutil.Exists("/.dockerenv") || fileutil.Exists("/run/.containerenv")
}

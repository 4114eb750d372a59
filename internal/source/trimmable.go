package source

import "path/filepath"

// TrimmableFolders returns the folders whose entries can be fetched again, each dated by its last use.
func (c Config) TrimmableFolders() []string {
	if c = c.withDefaults(); c.invalid != nil {
		return nil
	}
	return []string{filepath.Join(c.CacheDir, downloadsDir), filepath.Join(c.CacheDir, mirrorsDir)}
}

package sandbox

import (
	"os"
	"path/filepath"
)

// TrimmableFolders returns the folders of Go modules and system packages, whose files can be fetched again.
func (c Config) TrimmableFolders() []string {
	c, err := c.withDefaults()
	if err != nil {
		return nil
	}
	folders := []string{filepath.Join(c.CacheDir, moduleStore)}
	catalogs, _ := os.ReadDir(filepath.Join(c.CacheDir, catalogsFolder)) // absent before the first box
	for _, catalog := range catalogs {
		folders = append(folders, filepath.Join(c.CacheDir, catalogsFolder, catalog.Name(), downloadsFolder))
	}
	return folders
}

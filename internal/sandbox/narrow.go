package sandbox

import (
	"crypto/rand"
	"errors"
	"os"
	"path"
)

// narrowLists writes, in the box's scratch folder, the part of the package lists that an install can
// need, and returns where the box sees it. Reading whole lists takes longer than most installs.
func (c *container) narrowLists(list *catalog, packages []string, installed map[string]string) (string, error) {
	lists, err := c.image.profile.NarrowLists(os.DirFS(list.dir), packages, installed)
	if err != nil {
		return "", err
	}
	scratch, err := os.OpenRoot(c.scratch)
	if err != nil {
		return "", err
	}
	defer scratch.Close()
	dir := "lists-" + rand.Text()
	if err := scratch.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	for name, content := range lists {
		// The box may have put a pipe or a link there.
		file, err := scratch.OpenFile(path.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return "", err
		}
		_, err = file.Write(content)
		if err = errors.Join(err, file.Close()); err != nil {
			return "", err
		}
	}
	return path.Join(scratchMount, dir), nil
}

package execwatch

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// folder is a watched folder: name lies in root, which the container sees at inBox.
type folder struct {
	root        *os.Root
	inBox, name string
}

// writeWatcher cannot see a start, so it reports a program that is written or made executable.
type writeWatcher struct {
	fd      int
	folders map[int32]folder
}

// watchWrites needs no privilege. It sees /tmp only if the container is the user's own.
func watchWrites(roots []string, local, inBox string) *Watch {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	watcher := writeWatcher{fd: fd, folders: map[int32]folder{}}
	places := map[string]string{local: inBox}
	for _, root := range roots {
		places[root+"/tmp"] = "/tmp"
	}
	var opened []*os.Root
	for place, inBox := range places {
		if root, err := os.OpenRoot(place); err == nil {
			opened = append(opened, root)
			watcher.add(folder{root, inBox, "."}, false)
		}
	}
	w := follow(fd, watcher.handle)
	go func() {
		<-w.done
		for _, root := range opened {
			_ = root.Close() // it was only read
		}
	}()
	return w
}

// add watches a folder and all below it. The files of a new one may have been written before the watch began.
func (o writeWatcher) add(top folder, isNew bool) (found []string) {
	_ = fs.WalkDir(top.root.FS(), top.name, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir():
			const events = unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
			if id, err := unix.InotifyAddWatch(o.fd, top.root.Name()+"/"+name, events); err == nil {
				o.folders[int32(id)] = folder{top.root, top.inBox, name}
			}
		case isNew:
			found = append(found, top.judge(name)...)
		}
		return nil
	})
	return found
}

func (o writeWatcher) handle(batch []byte) (found []string) {
	for len(batch) > 0 {
		var event unix.InotifyEvent
		size, err := binary.Decode(batch, binary.NativeEndian, &event)
		if err != nil {
			break
		}
		base := string(bytes.TrimRight(batch[size:size+int(event.Len)], "\x00"))
		batch = batch[size+int(event.Len):]
		in, watched := o.folders[event.Wd]
		switch name := path.Join(in.name, base); {
		case !watched:
		case event.Mask&unix.IN_ISDIR == 0:
			found = append(found, in.judge(name)...)
		case event.Mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0:
			found = append(found, o.add(folder{in.root, in.inBox, name}, true)...)
		}
	}
	return found
}

// judge returns the container's path of a file that is a foreign program with its executable bit.
func (f folder) judge(name string) []string {
	info, err := f.root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return nil
	}
	file, err := f.root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if name = path.Join(f.inBox, name); !isForeign(file, name) || isLibrary(file) {
		return nil
	}
	return []string{name}
}

// isLibrary keeps out Rust's procedural macros, which the host's compiler loads.
func isLibrary(file *os.File) bool {
	parsed, err := elf.NewFile(file)
	if err != nil || parsed.Type == elf.ET_EXEC {
		return false
	}
	flags, _ := parsed.DynValue(elf.DT_FLAGS_1) // a library may have none
	return !slices.ContainsFunc(flags, func(f uint64) bool { return elf.DynFlag1(f)&elf.DF_1_PIE != 0 }) &&
		!slices.ContainsFunc(parsed.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

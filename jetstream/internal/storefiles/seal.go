package storefiles

import (
	"encoding/json"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

const (
	sealFile    = "sealed"
	marksFolder = "acknowledged"
	// formatVersion starts a seal and a mark, and a CRC-32 ends them. One that does not fit is ignored.
	formatVersion = 1
)

// seal is the state in which a clean stop left a stream.
type seal struct {
	// Index is the checksum of index.db.
	Index  []byte             `json:"index"`
	Blocks map[int]blockState `json:"blocks"`
}

type blockState struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

func wrap(content []byte) []byte {
	data := append([]byte{formatVersion}, content...)
	return order.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// readWrapped returns nil for a file that is missing, damaged or of another version.
func readWrapped(path string) []byte {
	data, _ := os.ReadFile(path)
	end := len(data) - crc32.Size
	if end < 1 || data[0] != formatVersion || crc32.ChecksumIEEE(data[:end]) != order.Uint32(data[end:]) {
		return nil
	}
	return data[1:end]
}

// Seal notes the files as a server has just left them. The next start reads the suspect streams whole.
func (f Folder) Seal(suspect []string) error {
	seals := map[string]seal{}
	for _, stream := range namesIn(f.path("", "")) {
		if stream != f.Queue && !slices.Contains(suspect, stream) {
			seals[stream] = seal{Index: tailOf(f.path(stream, indexFile)), Blocks: f.blocksOf(stream)}
		}
	}
	return f.writeSeals(seals)
}

// Distrust has the next start read every stream whole. The caller holds the store's lock.
func (f Folder) Distrust() error {
	seals := f.readSeals()
	for _, sealed := range seals {
		for number, block := range sealed.Blocks {
			sealed.Blocks[number] = blockState{Size: block.Size}
		}
	}
	return f.writeSeals(seals)
}

func (f Folder) writeSeals(seals map[string]seal) error {
	content, err := json.Marshal(seals)
	if err != nil {
		return err
	}
	// It is not synced: without it, the next start only reads more.
	return os.WriteFile(filepath.Join(f.Dir, sealFile), wrap(content), 0o600)
}

func tailOf(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	tail := make([]byte, checksumBytes)
	if info, err := file.Stat(); err == nil {
		_, _ = file.ReadAt(tail, info.Size()-checksumBytes) // Zeros match no index.
	}
	return tail
}

func (f Folder) unseal() error { return unlessMissing(os.Remove(filepath.Join(f.Dir, sealFile))) }

func (f Folder) readSeals() map[string]seal {
	var seals map[string]seal
	if json.Unmarshal(readWrapped(filepath.Join(f.Dir, sealFile)), &seals) != nil {
		return nil
	}
	return seals
}

// Marks keeps the sequence number of each stream's newest acknowledged write in a file of its own.
// The files are not synced. They outlive a kill, and after a power cut they are at worst behind.
type Marks struct {
	dir string

	mu    sync.Mutex
	marks map[string]*mark
}

type mark struct {
	file     *os.File
	sequence uint64
}

// Marks returns the writer of the store's marks.
func (f Folder) Marks() *Marks {
	return &Marks{dir: filepath.Join(f.Dir, marksFolder), marks: map[string]*mark{}}
}

// Advance notes a write. It drops errors, since a mark that is behind raises no false alarm.
func (m *Marks) Advance(stream string, sequence uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.marks == nil {
		return
	}
	if m.marks[stream] == nil {
		_ = os.MkdirAll(m.dir, 0o700)
		file, err := os.OpenFile(filepath.Join(m.dir, stream), os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return
		}
		m.marks[stream] = &mark{file: file}
	}
	if known := m.marks[stream]; sequence > known.sequence {
		known.sequence = sequence
		_, _ = known.file.WriteAt(wrap(order.AppendUint64(nil, sequence)), 0)
	}
}

// Close ends the noting of writes.
func (m *Marks) Close() (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, known := range m.marks {
		err = errors.Join(err, known.file.Close())
	}
	m.marks = nil
	return err
}

func (f Folder) readMark(stream string) uint64 {
	if content := readWrapped(filepath.Join(f.Dir, marksFolder, stream)); len(content) == 8 {
		return order.Uint64(content)
	}
	return 0
}

package storefiles

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// alwaysReadBytes is the size up to which a stream is read at every start, even if its seal is intact.
const alwaysReadBytes = 64 << 20

func blockFile(number int) string { return filepath.Join(blocksFolder, strconv.Itoa(number)+".blk") }

func blockKey(stream string, number int) string { return stream + "-" + strconv.Itoa(number) }

// blocksOf returns the state of a stream's blocks, by number.
func (f Folder) blocksOf(stream string) map[int]blockState {
	blocks := map[int]blockState{}
	for _, name := range namesIn(f.path(stream, blocksFolder)) {
		digits, isBlock := strings.CutSuffix(name, ".blk")
		number, err := strconv.Atoi(digits)
		if !isBlock || err != nil {
			continue
		}
		if info, err := os.Stat(f.path(stream, blockFile(number))); err == nil {
			blocks[number] = blockState{Size: info.Size(), Modified: info.ModTime().UnixNano()}
		}
	}
	return blocks
}

// streamCheck is what is known of a stream while its blocks are read.
type streamCheck struct {
	name string
	// sealed holds the blocks as a clean stop left them.
	sealed map[int]blockState
	// last is the number of the last block, and acknowledged the stream's mark.
	last         int
	acknowledged uint64
	// These are as in salvage, for the blocks so far.
	newest, newestDeleted uint64
	lost                  bool
}

func (c *checker) checkMessages(stream string) error {
	index, err := c.checkIndex(stream)
	if err != nil {
		return err
	}
	blocks := c.blocksOf(stream)
	s := &streamCheck{name: stream, acknowledged: c.readMark(stream)}
	// Another sound index means that a release without seals has had the store open since.
	if sealed := c.seals[stream]; index == nil || bytes.Equal(index, sealed.Index) {
		s.sealed = sealed.Blocks
	}
	var size int64
	for number, block := range blocks {
		size, s.last = size+block.Size, max(s.last, number)
	}
	if c.mend && index != nil && size > alwaysReadBytes && maps.Equal(blocks, s.sealed) {
		return nil
	}
	for _, number := range slices.Sorted(maps.Keys(s.sealed)) {
		if _, present := blocks[number]; !present && s.sealed[number].Size > 0 {
			if err := c.reportLoss(s, blockFile(number), "the file is gone"); err != nil {
				return err
			}
		}
	}
	for _, number := range slices.Sorted(maps.Keys(blocks)) {
		if err := c.checkBlock(s, number); err != nil {
			return err
		}
	}
	return c.checkEnd(s)
}

func (c *checker) readBlock(stream string, number int) ([]byte, error) {
	file, err := os.Open(c.path(stream, blockFile(number)))
	if err != nil {
		return nil, err
	}
	c.buffer.Reset()
	_, err = c.buffer.ReadFrom(file)
	return c.buffer.Bytes(), errors.Join(err, file.Close())
}

func (c *checker) checkBlock(s *streamCheck, number int) error {
	data, err := c.readBlock(s.name, number)
	if err != nil {
		return unlessMissing(err) // An open server removes the blocks that it has emptied.
	}
	file, size := blockFile(number), int64(len(data))
	saved := salvageBlock(newChecksum(blockKey(s.name, number)), data)
	s.newest, s.newestDeleted = max(s.newest, saved.newest), max(s.newestDeleted, saved.newestDeleted)
	var problems []string
	if len(saved.lost) > 0 {
		problems = append(problems, "these do not match their checksums: "+listSome(saved.lost))
	}
	// A crash can cut the last write short. If it had been acknowledged, checkEnd says so.
	unfinished := number == s.last && (c.open || s.acknowledged > 0 || s.name == c.Staging)
	switch {
	case size < s.sealed[number].Size:
		problems = append(problems, fmt.Sprintf("the file is cut short, from %d bytes to %d", s.sealed[number].Size, size))
	case saved.torn && !unfinished:
		problems = append(problems, "the file ends in the middle of a message")
	case size == 0 && number != s.last && s.sealed == nil && !c.open:
		problems = append(problems, "the file is empty")
	}
	switch {
	case len(problems) > 0:
		err = c.reportLoss(s, file, strings.Join(problems, "; "))
	case saved.mended > 0:
		err = c.report(s.name, file, false, "a byte is wrong, and the checksum shows which")
	case saved.torn && s.acknowledged > max(s.newest, s.newestDeleted):
		err = c.keepAside(s.name, file)
	}
	if err != nil || !saved.changed() {
		return err
	}
	return errors.Join(c.dropIndex(s.name), c.replace(s.name, file, saved.sound))
}

func listSome(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// checkEnd looks for the newest write that was acknowledged.
func (c *checker) checkEnd(s *streamCheck) error {
	last := max(s.last, 1)
	// A seal has shown any loss already.
	if newest := max(s.newest, s.newestDeleted); newest < s.acknowledged && s.sealed == nil && !s.lost && !c.open {
		problem := fmt.Sprintf("the stream ends at write %d, and %d were acknowledged", newest, s.acknowledged)
		if err := c.reportLoss(s, blockFile(last), problem); err != nil {
			return err
		}
	}
	// If a lost number were given out again, an old tombstone could delete the new message.
	taken := max(s.acknowledged, s.newestDeleted)
	if !s.lost || taken <= s.newest || !c.mend {
		return nil
	}
	data, err := c.readBlock(s.name, last)
	if unlessMissing(err) != nil {
		return err
	}
	filler := erasedMessage(newChecksum(blockKey(s.name, last)), taken, c.began.UnixNano())
	return c.replace(s.name, blockFile(last), append(data, filler...))
}

func (c *checker) reportLoss(s *streamCheck, file, problem string) error {
	s.lost = true
	return errors.Join(c.report(s.name, file, s.name != c.Staging, problem), c.dropIndex(s.name))
}

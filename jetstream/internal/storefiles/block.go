package storefiles

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"hash"
	"slices"
	"strings"

	"github.com/minio/highwayhash"
)

// A block is a row of messages, each of them
//
//	length(4) sequence(8) time(8) subject length(2) subject [header length(4) header] body checksum(8)
//
// in little-endian order. The checksum covers all but the three lengths.
const (
	headBytes     = 22
	checksumBytes = 8
	emptyBytes    = headBytes + checksumBytes

	// hasHeader is a bit of the length, and the other two are bits of the sequence number.
	hasHeader = 1 << 31
	erased    = 1 << 63
	tombstone = 1 << 62
	// maxSequence is more than a store ever reaches, which rules out most offsets without hashing.
	maxSequence = 1 << 48

	// An object's chunks have this subject, with an id.
	chunkPrefix  = "$O.portyard-objects.C."
	chunkIDBytes = 22

	// Trying every change of one byte, or of one bit, takes about a second at these sizes.
	maxByteMend = 4 << 10
	maxBitMend  = 32 << 10
	// maxMendsPerBlock bounds that time for a block that is damaged all over.
	maxMendsPerBlock = 8
)

var order = binary.LittleEndian

// newChecksum returns the hash with which NATS guards the file that key names.
func newChecksum(key string) hash.Hash64 {
	secret := sha256.Sum256([]byte(key))
	checksum, _ := highwayhash.New64(secret[:]) // It fails only for a key of another size.
	return checksum
}

// messageLength returns the length of the sound message that starts data, or zero.
func messageLength(checksum hash.Hash64, data []byte) int {
	if len(data) < emptyBytes || order.Uint64(data[4:])&^(erased|tombstone) > maxSequence {
		return 0
	}
	length, subjectEnd := int(order.Uint32(data)&^hasHeader), headBytes+int(order.Uint16(data[20:]))
	if length > len(data) || subjectEnd+checksumBytes > length {
		return 0
	}
	content := data[subjectEnd : length-checksumBytes]
	if order.Uint32(data)&hasHeader != 0 {
		if len(content) < 4 || int(order.Uint32(content)) != bytes.Index(content[4:], []byte("\r\n\r\n"))+4 {
			return 0
		}
		content = content[4:]
	} else if !splitsRightly(data[headBytes:subjectEnd], content) {
		return 0
	}
	checksum.Reset()
	checksum.Write(data[4:20])
	checksum.Write(data[headBytes:subjectEnd])
	checksum.Write(content)
	if checksum.Sum64() != order.Uint64(data[length-checksumBytes:]) {
		return 0
	}
	return length
}

// splitsRightly checks the subject's length in a message without a header, where a wrong one would move bytes
// between subject and body and still match the checksum.
func splitsRightly(subject, body []byte) bool {
	switch {
	case len(subject) == 0:
		return len(body) == 0
	case bytes.HasPrefix(subject, []byte("$KV.")):
		return isSubject(subject) && len(body) > 0 && (body[0] == '{' || json.Valid(body))
	case bytes.HasPrefix(subject, []byte(chunkPrefix)):
		return len(subject) == len(chunkPrefix)+chunkIDBytes
	}
	return bytes.HasPrefix(subject, []byte("portyard."))
}

func isSubject(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c <= ' ' || c > '~' || c == '{' || c == '[' || c == '"' })
}

// salvage is what can be saved of a block.
type salvage struct {
	// sound holds the sound and the mended messages.
	sound  []byte
	mended int
	// lost names the first message of each stretch that could not be mended, as far as it can be read.
	lost []string
	// torn is set when the block ends in the middle of a message.
	torn bool
	// newest is the highest sequence number of a message, and newestDeleted that of a tombstone.
	newest, newestDeleted uint64
}

func (s salvage) changed() bool { return s.mended > 0 || len(s.lost) > 0 || s.torn }

// salvageBlock checks every message of a block. It reuses the memory of data.
func salvageBlock(checksum hash.Hash64, data []byte) salvage {
	s := salvage{sound: data[:0]}
	for rest := data; len(rest) > 0; {
		length := messageLength(checksum, rest)
		if length == 0 {
			length = s.damagedLength(checksum, rest)
			stretch := rest[:length]
			if s.mended+len(s.lost) >= maxMendsPerBlock || !mendMessage(checksum, stretch) {
				if rest = rest[length:]; len(rest) == 0 && isCutShort(stretch) {
					s.torn = true
				} else {
					s.lost = append(s.lost, subjectOf(stretch))
				}
				continue
			}
			s.mended++
		}
		if sequence := order.Uint64(rest[4:]); sequence&tombstone != 0 {
			s.newestDeleted = max(s.newestDeleted, sequence&^tombstone)
		} else {
			s.newest = max(s.newest, sequence&^erased)
		}
		if s.changed() {
			s.sound = append(s.sound, rest[:length]...)
		} else {
			s.sound = s.sound[:len(s.sound)+length]
		}
		rest = rest[length:]
	}
	return s
}

// damagedLength returns the distance to the next sound message, or to the end.
func (s *salvage) damagedLength(checksum hash.Hash64, data []byte) int {
	for at := 1; at < len(data); at++ {
		// A body may hold a copy of an older message, if somebody has uploaded a store.
		if messageLength(checksum, data[at:]) > 0 && order.Uint64(data[at+4:]) > s.newest {
			return at
		}
	}
	return len(data)
}

func isCutShort(message []byte) bool {
	return len(message) < emptyBytes || int(order.Uint32(message)&^hasHeader) > len(message)
}

// mendMessage undoes one wrong byte, or in a larger message one wrong bit, by trying every change
// until the checksum fits. A wrong change fits with a chance of less than 2^-43.
func mendMessage(checksum hash.Hash64, message []byte) bool {
	if len(message) > maxBitMend {
		return false
	}
	for _, singleBits := range []bool{true, false} {
		if !singleBits && len(message) > maxByteMend {
			break
		}
		for at := range message {
			for change := byte(1); change != 0; change++ {
				if singleBits != (change&(change-1) == 0) {
					continue
				}
				if message[at] ^= change; messageLength(checksum, message) == len(message) {
					return true
				}
				message[at] ^= change
			}
		}
	}
	return false
}

// subjectOf returns what a damaged message gives as its subject, if that looks like one.
func subjectOf(message []byte) string {
	if len(message) > headBytes {
		subject := message[headBytes:min(len(message), headBytes+int(order.Uint16(message[20:])))]
		if len(subject) > 0 && len(subject) < 256 && isSubject(subject) {
			return strings.TrimPrefix(string(subject), "$KV.portyard-")
		}
	}
	return "a message without a readable name"
}

// erasedMessage takes up a sequence number, so that the stream does not give it out again.
func erasedMessage(checksum hash.Hash64, sequence uint64, nanoseconds int64) []byte {
	message := order.AppendUint32(nil, emptyBytes)
	message = order.AppendUint64(message, sequence|erased)
	message = order.AppendUint64(message, uint64(nanoseconds))
	checksum.Reset()
	checksum.Write(message[4:])
	return checksum.Sum(order.AppendUint16(message, 0))
}

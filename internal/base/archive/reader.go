// Package archive unpacks untrusted archives, and packs and copies trees.
//
// A symbolic link is kept whatever it points at, and never followed. Code that
// reads an unpacked tree outside a sandbox must do so through an os.Root.
package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Format is a kind of archive, as its first bytes show it.
type Format string

// The formats. Each compressed one holds a tar.
const (
	Unknown Format = ""
	Tar     Format = "tar"
	Gzip    Format = "gzip"
	Xz      Format = "xz"
	Bzip2   Format = "bzip2"
	Zstd    Format = "zstd"
	Zip     Format = "zip"
)

// HeadSize is how many leading bytes Detect needs.
const HeadSize = 512

const (
	bufferSize = 256 << 10
	// maxWindow caps the memory that a compressed stream can demand.
	maxWindow = 512 << 20
	// maxPadding is far above the zeros that any tar program writes after the last entry.
	maxPadding = 64 << 20
)

// ErrFormat marks content that is not an archive of a supported format.
var ErrFormat = errors.New("not a tar, tar.gz, tar.xz, tar.bz2, tar.zst or zip archive")

// Detect returns the format of the file that starts with head.
func Detect(head []byte) Format {
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	// The oldest tar format has no magic, but its header has a checksum.
	if _, err := tar.NewReader(bytes.NewReader(head)).Next(); err == nil || len(head) > 262 && string(head[257:262]) == "ustar" {
		return Tar
	}
	switch {
	case starts("\x1f\x8b"):
		return Gzip
	case starts("\xfd7zXZ\x00"):
		return Xz
	case starts("BZh"):
		return Bzip2
	case starts("\x28\xb5\x2f\xfd"), starts("\x50\x2a\x4d\x18"):
		return Zstd
	case starts("PK\x03\x04"), starts("PK\x05\x06"):
		return Zip
	}
	return Unknown
}

// Decompress returns the content of r, which is plain or compressed with gzip, xz, bzip2 or zstd.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, bufferSize)
	head, err := buffered.Peek(HeadSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch Detect(head) {
	case Gzip:
		return gzip.NewReader(buffered)
	case Xz:
		return newXzReader(buffered)
	case Bzip2:
		return io.NopCloser(bzip2.NewReader(buffered)), nil
	case Zstd:
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	default:
		return io.NopCloser(buffered), nil
	}
}

// Reader streams the entries of a tar, compressed or not. It does not vet their names.
type Reader struct {
	*tar.Reader
	stream io.ReadCloser
}

// NewReader reads a tar from r. The caller must close it, which leaves r open.
func NewReader(r io.Reader) (*Reader, error) {
	stream, err := Decompress(r)
	if err != nil {
		return nil, err
	}
	return &Reader{Reader: tar.NewReader(stream), stream: stream}, nil
}

// Close releases the decompressor.
func (r *Reader) Close() error { return r.stream.Close() }

// drain reads past the last entry, since that is where a compressor checks its checksum.
func (r *Reader) drain() error {
	_, err := io.CopyN(io.Discard, r.stream, maxPadding)
	// Like gzip itself, overlook padding after a complete stream.
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, gzip.ErrHeader) {
		return nil
	}
	return fmt.Errorf("damaged archive: %w", err)
}

// newXzReader prefers the xz program, which is several times faster than the Go decoder and
// knows the branch filters that the Go decoder lacks.
func newXzReader(r io.Reader) (io.ReadCloser, error) {
	program, err := exec.LookPath("xz")
	if err != nil {
		decoder, err := xz.NewReader(r)
		return io.NopCloser(decoder), err
	}
	p := &xzProcess{cmd: exec.Command(program, "--decompress", "--stdout", fmt.Sprint("--memlimit-decompress=", maxWindow))}
	p.cmd.Stdin, p.cmd.Stderr, p.cmd.Env = r, &p.stderr, []string{}
	if p.stdout, err = p.cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	p.wait = sync.OnceValue(p.cmd.Wait)
	return p, p.cmd.Start()
}

type xzProcess struct {
	cmd    *exec.Cmd
	stdout io.Reader
	stderr bytes.Buffer
	wait   func() error
	end    error
}

func (p *xzProcess) Read(b []byte) (int, error) {
	if p.end != nil {
		return 0, p.end
	}
	n, err := p.stdout.Read(b)
	if errors.Is(err, io.EOF) {
		if failure := p.wait(); failure != nil {
			err = fmt.Errorf("%s (%w)", strings.TrimSpace(p.stderr.String()), failure)
		}
	}
	p.end = err
	return n, err
}

func (p *xzProcess) Close() error {
	_ = p.cmd.Process.Kill()
	_ = p.wait()
	return nil
}

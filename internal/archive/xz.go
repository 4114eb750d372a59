package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"

	"github.com/ulikunitz/xz"
)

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

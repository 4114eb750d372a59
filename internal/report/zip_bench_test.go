package report_test

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

const largeOutput = 2 << 30

// largeStore makes up outputs of one large file of zeros.
type largeStore struct{ memoryStore }

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}

func (*largeStore) Open(context.Context, protocol.Object) (io.ReadCloser, error) {
	var header bytes.Buffer
	err := tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "tree/large", Mode: 0o644, Size: largeOutput})
	return io.NopCloser(io.MultiReader(&header, io.LimitReader(zeros{}, largeOutput+1024))), err
}

// BenchmarkZipOf2GiB shows that a zip's memory does not grow with its outputs.
func BenchmarkZipOf2GiB(b *testing.B) {
	port := report.Port{Result: protocol.Result{Objects: map[string]protocol.Object{protocol.ObjectOutputs: {}}}}
	b.ReportAllocs()
	for b.Loop() {
		if err := report.Zip(b.Context(), io.Discard, &largeStore{}, port); err != nil {
			b.Fatal(err)
		}
	}
}

package port

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/port/workbench"
	"github.com/portyard/portyard/protocol"
)

// This file is the board's part of --test-on native.

// testBuilt tests what a QEMU node has built. The outputs that it keeps are that node's, byte for byte.
func (p *porting) testBuilt(ctx context.Context) error {
	if err := p.loadSupplies(ctx); err != nil {
		return err
	}
	outputs, err := p.receive(ctx)
	if err != nil {
		return err
	}
	result := &p.outcome.Result
	trial, err := p.bench.Build(ctx, *result.Recipe)
	if err != nil {
		return err
	}
	result.Status, result.Tests, result.Twin, result.Evidence = protocol.StatusPass, trial.Tests, trial.Twin, trial.Evidence
	p.outcome.Outputs = outputs
	p.warnOfTests(trial.Tests)
	if trial.Failure != nil {
		result.Verification = cmp.Or(trial.Verification, result.Verification)
		p.fail(trial.Failure)
		return p.repack(ctx, nil)
	}
	built, err := p.bench.Finished(ctx, *result.Recipe)
	if err != nil {
		return err
	}
	optimized, err := p.optimize(ctx, built)
	if err != nil {
		return err
	}
	return p.repack(ctx, optimized)
}

// repack adds a tune's files to the builder's outputs, and takes its compiled tests out.
func (p *porting) repack(ctx context.Context, optimized []archive.Root) error {
	if len(optimized) == 0 && !p.bench.HasCompiledTests() {
		return nil
	}
	p.journal.Enter("pack")
	if err := fileutil.RemoveTree(filepath.Join(p.bench.Prebuilt, workbench.CompiledTestsFolder)); err != nil {
		return err
	}
	return pack(ctx, append([]archive.Root{{Dir: p.bench.Prebuilt}}, optimized...), p.outcome.Outputs)
}

// receive takes over the builder's result, log and trace, and unpacks its outputs, whose file it returns.
func (p *porting) receive(ctx context.Context) (outputs string, err error) {
	defer p.journal.Clock.Pause()()
	build := p.job.Built
	if build.Result == nil || build.Objects[protocol.ObjectOutputs].Name == "" {
		return "", fmt.Errorf("node %s left no outputs to test", build.Node)
	}
	var built protocol.Result
	err = errors.Join(
		p.read(ctx, *build.Result, func(r io.Reader) error { return json.NewDecoder(r).Decode(&built) }),
		p.read(ctx, build.Objects[protocol.ObjectLog], func(r io.Reader) error { _, err := io.Copy(p.journal, r); return err }),
		p.read(ctx, build.Objects[protocol.ObjectTrace], p.repeatTrace))
	if err != nil {
		return "", err
	}
	p.journal.Printf("==> that was the build on %s; the tests run on %s", build.Node, p.cfg.Node)
	for _, warning := range built.Warnings {
		p.journal.Warn("%s", warning)
	}
	own := p.outcome.Result
	built.Target, built.Node, built.EmulatedBoard = own.Target, own.Node, own.EmulatedBoard
	built.Warnings, built.Tests, built.Twin = nil, nil, nil
	p.outcome.Result, p.merged = built, built.Recipe.MergedPatches

	outputs, p.bench.Prebuilt = filepath.Join(p.session.Dir(), "outputs.tar.zst"), filepath.Join(p.session.Dir(), "built")
	if err := p.session.Download(ctx, build.Objects[protocol.ObjectOutputs], outputs); err != nil {
		return "", err
	}
	_, err = archive.Unpack(ctx, outputs, p.bench.Prebuilt, archive.Options{})
	return outputs, err
}

// read hands a stored object, if there is one, to use.
func (p *porting) read(ctx context.Context, object protocol.Object, use func(io.Reader) error) error {
	if object.Name == "" {
		return nil
	}
	path := filepath.Join(p.session.Dir(), "received")
	defer os.Remove(path)
	if err := p.session.Download(ctx, object, path); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

// repeatTrace leaves out the phases, which would show as the board's.
func (p *porting) repeatTrace(trace io.Reader) error {
	for events := json.NewDecoder(trace); ; {
		var event protocol.Event
		if events.Decode(&event) != nil {
			return nil // A full disk may have cut it short.
		}
		if event.Kind != protocol.EventPhase && event.Kind != protocol.EventWarning {
			p.session.Event(event)
		}
	}
}

// noteNodes says where each part of a finished port ran, and adds the builder's costs to the board's.
func (p *porting) noteNodes() {
	switch result, build := &p.outcome.Result, p.job.Built; {
	case build != nil:
		result.BuiltOn, result.TestedOn, result.BoardSeconds = build.Node, p.cfg.Node, result.DurationSeconds
		result.DurationSeconds, result.Usage = result.DurationSeconds+build.DurationSeconds, result.Usage.Plus(build.Usage)
	case p.job.BuildsForBoard():
		result.BuiltOn = p.cfg.Node
	}
}

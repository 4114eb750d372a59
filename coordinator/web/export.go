package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/protocol"
)

// concurrentPages hides the time that each page waits for the coordinator.
const concurrentPages = 8

// Export writes a static site into dir: the front page, and every page of its run and of the newest runs.
// It leaves out zips and the fleet, and replaces only files of the names it writes.
func Export(ctx context.Context, client *coordinator.Client, dir string, newest int) error {
	runs, err := client.Runs(ctx)
	if err != nil {
		return err
	}
	e := exporter{newSite(client, map[string]bool{}), dir}
	for _, run := range runs[:min(len(runs), newest)] {
		e.exported[run.ID] = true
	}
	if len(runs) > 0 {
		front, _, err := e.frontRun(ctx, runs)
		if err != nil {
			return err
		}
		e.exported[front.ID] = true
	}
	if err := e.writeAssets(); err != nil {
		return err
	}
	for id := range e.exported {
		if err := e.writeRun(ctx, id); err != nil {
			return err
		}
	}
	return errors.Join(e.page("runs")(e.runsPage(ctx)), e.page("front")(e.frontPage(ctx, "")))
}

type exporter struct {
	*site
	dir string
}

func (e exporter) write(name string, content io.Reader) error {
	file, err := os.Create(filepath.Join(e.dir, name))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// page returns a function that writes a loaded page under the name that links give it.
func (e exporter) page(kind string, names ...string) func(page, error) error {
	return func(loaded page, err error) error {
		var body bytes.Buffer
		if loaded.Live, loaded.Watched = false, false; err == nil {
			err = e.render(&body, loaded)
		}
		if err != nil {
			return err
		}
		return e.write(e.exportedName(kind, names), &body)
	}
}

func (e exporter) writeAssets() error {
	names, err := fs.Glob(assets, "static/*")
	if err := errors.Join(err, os.MkdirAll(filepath.Join(e.dir, "static"), 0o755)); err != nil {
		return err
	}
	for _, name := range names {
		content, err := assets.ReadFile(name)
		if err := errors.Join(err, e.write(name, bytes.NewReader(content))); err != nil {
			return err
		}
	}
	return nil
}

func (e exporter) writeRun(ctx context.Context, id string) error {
	run, runErr := e.client.Run(ctx, id)
	jobs, jobsErr := e.client.Jobs(ctx, id)
	manifest, err := e.client.Manifest(ctx, id)
	if err := cmp.Or(runErr, jobsErr, err); err != nil {
		return err
	}
	if err := errors.Join(e.page("run", id)(wholeRunPage(run, jobs)), e.page("changes", id)(e.frontPage(ctx, id))); err != nil {
		return err
	}
	writes, writing := errgroup.WithContext(ctx)
	writes.SetLimit(concurrentPages)
	for at := 0; at < len(jobs) && writing.Err() == nil; at++ {
		writes.Go(func() error { return e.writeJob(writing, jobs[at], specOf(manifest, jobs[at])) })
	}
	return cmp.Or(writes.Wait(), ctx.Err())
}

func (e exporter) writeJob(ctx context.Context, job protocol.JobRecord, spec protocol.JobSpec) error {
	port, err := e.portOf(ctx, job, spec)
	if err != nil {
		return err
	}
	loaded, err := e.portPage(ctx, port)
	if err := e.page("job", job.ID)(loaded, err); err != nil {
		return err
	}
	view := loaded.View.(jobView)
	for _, file := range view.Downloads {
		if name := e.exportedName("file", []string{job.ID, file.Name}); name != "" {
			if err := e.write(name, bytes.NewReader(file.content(view.Port))); err != nil {
				return err
			}
		}
	}
	if len(view.Log.Lines) == 0 {
		return nil
	}
	log, err := e.client.Open(ctx, job.Objects[protocol.ObjectLog])
	if err != nil {
		return err
	}
	defer log.Close()
	return e.write(e.exportedName("log", []string{job.ID}), log)
}

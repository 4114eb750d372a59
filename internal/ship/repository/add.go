package repository

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/diskfull"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/graph"
	"github.com/portyard/portyard/internal/ship"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// candidate is an entry's best job on one platform.
type candidate struct {
	job protocol.JobRecord
	pkg protocol.Package
	row Row
	// release is where the catalog has it, once it is published or unchanged.
	release int
}

// adding is one run on its way into a catalog.
type adding struct {
	Publisher
	catalog    *catalog
	newest     map[packageKey]int
	candidates map[packageKey]*candidate
}

// refusal is why one entry is left out, while the publish goes on.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func (p Publisher) addRun(ctx context.Context, c *catalog, run string) ([]Row, error) {
	jobs, jobsErr := p.Store.Jobs(ctx, run)
	manifest, manifestErr := p.Store.Manifest(ctx, run)
	if err := cmp.Or(jobsErr, manifestErr); err != nil {
		return nil, err
	}
	a := &adding{Publisher: p, catalog: c, newest: c.newest(), candidates: map[packageKey]*candidate{}}
	var all []*candidate
	for _, job := range jobs {
		key := packageKey{job.Platform, job.Name}
		if known := a.candidates[key]; known == nil {
			a.candidates[key] = &candidate{job: job, pkg: manifest.Jobs[job.Index].Package}
			all = append(all, a.candidates[key])
		} else if merit(job) > merit(known.job) {
			known.job = job
		}
	}
	ordered, _ := graph.Sort(all, a.dependenciesOf) // a run has no cycle
	for _, one := range ordered {
		if err := a.consider(ctx, one); err != nil {
			return nil, fmt.Errorf("publish %s: %w", one.job.Name, err)
		}
	}
	rows := []Row{}
	for _, one := range all {
		rows = append(rows, one.row)
	}
	return rows, nil
}

// merit prefers a pass, then more evidence, then a board's word to an emulator's.
func merit(job protocol.JobRecord) int {
	if job.State != protocol.JobDone || job.Status != protocol.StatusPass {
		return 0
	}
	if job.Target == protocol.TargetNative {
		return 2*job.Evidence.Rank() + 2
	}
	return 2*job.Evidence.Rank() + 1
}

// consider publishes an entry, or says why not.
func (a *adding) consider(ctx context.Context, one *candidate) error {
	one.row = Row{Name: one.job.Name, Platform: one.job.Platform, Outcome: LeftOut}
	err := a.add(ctx, one)
	if !errors.As(err, &refusal{}) {
		return err
	}
	one.row.Notes = []string{err.Error()}
	for _, r := range slices.Backward(a.catalog.Releases) {
		if r.Entry == one.job.Name && r.Platform == one.job.Platform {
			one.row.Notes = append(one.row.Notes, fmt.Sprintf("%s %s stays", r.Name, r.Version))
			break
		}
	}
	return nil
}

func (a *adding) add(ctx context.Context, one *candidate) error {
	job := one.job
	switch {
	case job.State != protocol.JobDone:
		return refuse("its job has not ended")
	case job.Status != protocol.StatusPass:
		return refuse("%s %s", job.Status, job.Cause)
	case job.Evidence.Rank() < a.Evidence.Rank():
		return refuse("its evidence is %q, less than %q", job.Evidence, a.Evidence)
	}
	result, err := a.Store.Result(ctx, job)
	if err != nil {
		return ifLost(err)
	}
	shipping := one.pkg.Shipping
	shipping.Maintainer = cmp.Or(shipping.Maintainer, a.Maintainer)
	if err := ship.Check(shipping, result); err != nil {
		return refusal{err}
	}
	if result.Contents.Files+result.Contents.Wheels == 0 {
		return refuse("it has no program, library or wheel to install")
	}
	next := release{
		Platform: job.Platform, Evidence: job.Evidence, PassedAt: job.FinishedAt, Inputs: inputsOf(job, shipping), Digest: result.Contents.Digest,
		Objects: []protocol.Object{*job.Result, job.Objects[protocol.ObjectOutputs]},
	}
	next.Name = ship.NameOf(shipping, result)
	var previous *release
	if at, found := a.newest[next.key()]; found {
		previous = &a.catalog.Releases[at]
	}
	switch {
	case previous != nil && previous.Inputs == next.Inputs && a.isWhole(*previous):
		if job.FinishedAt.After(previous.PassedAt) {
			previous.PassedAt = job.FinishedAt
		}
		one.release = a.newest[next.key()]
		one.report(Unchanged, *previous, shipping, result)
		return nil
	case previous != nil && previous.PassedAt.After(job.FinishedAt):
		return refuse("a later run's is published")
	}
	scratch, err := os.MkdirTemp(a.Home.Temp(), "publish-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	payload, err := a.extract(ctx, job, scratch)
	if err != nil {
		return err
	}
	pkg := ship.New(shipping, result, payload)
	if err := a.checkName(pkg.Identity, job.Platform); err != nil {
		return err
	}
	if err := a.relate(pkg, one); err != nil {
		return err
	}
	if previous != nil {
		pkg.Version = pkg.Version.After(previous.Version)
	}
	if err := a.render(pkg, &next); err != nil {
		return err
	}
	// A release that has lost files is replaced, and not kept as an older one.
	if previous != nil && previous.Inputs == next.Inputs {
		*previous = next
	} else {
		a.newest[next.key()], a.catalog.Releases = len(a.catalog.Releases), append(a.catalog.Releases, next)
	}
	one.release = a.newest[next.key()]
	one.report(Published, next, shipping, result)
	return nil
}

func (one *candidate) report(outcome Outcome, r release, shipping protocol.Shipping, result protocol.Result) {
	row := &one.row
	row.Outcome, row.Package, row.Version = outcome, r.Name, r.Version.String()
	for _, f := range r.Files {
		row.Files = append(row.Files, f.Path)
	}
	if result.Contents.NameTaken && shipping.Name == "" {
		row.Notes = append(row.Notes, "renamed, so as not to replace a package of the distribution")
	}
	if result.Contents.Picked {
		row.Notes = append(row.Notes, "no install step staged its programs and libraries, so the main ones were taken")
	}
	if r.Licence == "" {
		row.Notes = append(row.Notes, "no licence was recognised")
	}
}

func inputsOf(job protocol.JobRecord, shipping protocol.Shipping) string {
	encoded, _ := json.Marshal([]any{job.Result.SHA256, shipping}) // all of it is text
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

func (a *adding) isWhole(r release) bool {
	return !slices.ContainsFunc(r.Files, func(f file) bool {
		info, err := os.Stat(filepath.Join(a.Dir, f.Path))
		return err != nil || info.Size() != f.Size
	})
}

// checkName refuses a name that another entry's package has.
func (a *adding) checkName(own ship.Identity, platform protocol.Platform) error {
	for _, name := range []string{own.Name, own.Name + "-dev", strings.TrimSuffix(own.Name, "-dev")} {
		at, found := a.newest[packageKey{platform, name}]
		if !found {
			continue
		}
		other := a.catalog.Releases[at]
		clash := other.Name == own.Name || slices.ContainsFunc(other.Names(), func(n string) bool { return slices.Contains(own.Names(), n) })
		if clash && other.Entry != own.Entry {
			return refuse("the entry %s has a package of the same name: give one of them another with `ships_as`", other.Entry)
		}
	}
	return nil
}

func ifLost(err error) error {
	if errors.Is(err, jetstream.ErrNotFound) || errors.Is(err, jetstream.ErrDamaged) {
		return refuse("the store no longer has its build: port it again with --force")
	}
	return err
}

func (a *adding) extract(ctx context.Context, job protocol.JobRecord, scratch string) (*ship.Payload, error) {
	object, stored := job.Objects[protocol.ObjectOutputs]
	if !stored {
		return nil, ifLost(jetstream.ErrNotFound)
	}
	outputs, err := a.Store.Open(ctx, object)
	if err != nil {
		return nil, ifLost(err)
	}
	defer outputs.Close()
	payload, err := ship.Extract(ctx, outputs, scratch)
	if errors.Is(err, jetstream.ErrUnavailable) || ctx.Err() != nil {
		return nil, err
	}
	return payload, unlessDisk(ifLost(err))
}

// unlessDisk blames an error on the package, unless it is the disk's.
func unlessDisk(err error) error {
	if _, onDisk := errors.AsType[*fs.PathError](err); err == nil || onDisk || diskfull.Is(err) {
		return err
	}
	return refusal{err}
}

// render writes a package's files into a folder of the pool that no index names yet.
func (a *adding) render(pkg *ship.Package, r *release) error {
	r.Identity, r.Summary, r.Licence = pkg.Identity, pkg.Summary(), pkg.Licence()
	folder := path.Join(poolFolder, string(r.Platform), r.Name, r.Version.InName())
	if err := makeFolder(a.Dir, folder); err != nil {
		return err
	}
	for _, made := range pkg.Files() {
		f, sum := file{Path: path.Join(folder, made.Name), Format: made.Format.Name}, sha256.New()
		name := filepath.Join(a.Dir, f.Path)
		err := fileutil.Replace(name, 0o644, func(w io.Writer) error { return made.Write(io.MultiWriter(w, sum)) })
		if err == nil && f.Format == ship.FormatDeb {
			f.Control, err = readControl(name)
		}
		if err != nil {
			return unlessDisk(fmt.Errorf("write %s: %w", made.Name, err))
		}
		_, f.Size = fileutil.Size(name)
		f.SHA256 = fmt.Sprintf("%x", sum.Sum(nil))
		r.Files = append(r.Files, f)
	}
	return nil
}

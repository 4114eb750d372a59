package report

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/protocol"
)

// Writer writes the files of one run into a home. It is safe for concurrent use on different jobs.
type Writer struct {
	Home  home.Home
	Store Store
	Run   string
	// Specs are the run's manifest, by job index.
	Specs []protocol.JobSpec
	// Zip packages every successful build, whether or not its job asked for that.
	Zip bool
	// Unpack lays every successful build in the workspace's repos folder.
	Unpack bool
	// DocumentsOnly leaves out zips and trees, which can take minutes.
	DocumentsOnly bool

	// firsts holds the index of each package's first job on each target.
	firsts    map[packageOnTarget]int
	findFirst sync.Once
}

type packageOnTarget struct {
	name   string
	target protocol.Target
}

// Files says where a port's files are. A path is empty when the port has no such file.
type Files struct {
	// Folder is the port's own in the run's folder, which no later run changes.
	Folder string `json:"folder,omitempty"`
	Guide  string `json:"guide,omitempty"`
	Recipe string `json:"recipe,omitempty"`
	Script string `json:"script,omitempty"`
	Report string `json:"report,omitempty"`
	State  string `json:"state,omitempty"`
	Log    string `json:"log,omitempty"`
	Tree   string `json:"tree,omitempty"`
	Zip    string `json:"-"`
}

// ErrZip marks a failure to package a port whose other files were written.
var ErrZip = errors.New("no zip was written")

// Write renders one job's files. The row is usable even with an error, which may wrap ErrZip.
func (w *Writer) Write(ctx context.Context, job protocol.JobRecord) (Row, error) {
	if !HasFiles(job) {
		return NewRow(job, nil), nil
	}
	port, err := Load(ctx, w.Store, job, w.spec(job))
	if err != nil {
		return NewRow(job, nil), err
	}
	port.Label = w.label(port.Job)
	row := NewRow(job, &port.Result)
	var trace []protocol.Event
	var traceErr error
	if !port.reused() {
		trace, traceErr = readTrace(ctx, w.Store, port)
	}
	// Write the other parts even if one fails, as an evicted log does.
	problems := []error{traceErr, w.writeDocuments(port, trace, &row.Files), w.writeLogs(ctx, port, trace, &row.Files)}
	if port.Built() && !w.DocumentsOnly && (w.Zip || port.Spec.Options.Package) {
		if row.Zip, err = w.writeZip(ctx, port); err != nil {
			row.Zip, err = "", fmt.Errorf("%w: %w", ErrZip, err)
		}
		problems = append(problems, err)
	}
	if port.Built() && !w.DocumentsOnly && (w.Unpack || port.tuned()) {
		row.Files.Tree, err = w.unpack(ctx, port)
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return row, fmt.Errorf("%s: %w", job.Name, err)
	}
	return row, nil
}

// Describe returns a job's row and writes nothing. It names the zip and the folder if they are in this home.
func (w *Writer) Describe(ctx context.Context, job protocol.JobRecord) (Row, error) {
	if job.State != protocol.JobDone || !HasFiles(job) {
		return NewRow(job, nil), nil
	}
	port, err := Load(ctx, w.Store, job, w.spec(job))
	if err != nil {
		return NewRow(job, nil), err
	}
	row := NewRow(job, &port.Result)
	entries, err := os.ReadDir(w.folder(job))
	if err == nil {
		row.Files.Folder = w.folder(job)
	}
	for _, entry := range entries {
		for _, path := range []string{filepath.Join(row.Files.Folder, entry.Name()), w.workspace(port, "packages", entry.Name())} {
			if filepath.Ext(path) == ".zip" && isZipOf(path, port) {
				row.Zip = path
			}
		}
	}
	return row, nil
}

// HasZip reports whether this home holds a zip of the job.
func (w *Writer) HasZip(job protocol.JobRecord) bool {
	entries, _ := os.ReadDir(w.folder(job)) // absent until the job's files are written
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return filepath.Ext(entry.Name()) == ".zip" })
}

func (w *Writer) spec(job protocol.JobRecord) protocol.JobSpec {
	if job.Index < 0 || job.Index >= len(w.Specs) {
		return protocol.JobSpec{}
	}
	return w.Specs[job.Index]
}

// label leaves Atesor's plain names to a package's first job in each workspace.
func (w *Writer) label(job protocol.JobRecord) string {
	w.findFirst.Do(func() {
		w.firsts = map[packageOnTarget]int{}
		for index := len(w.Specs) - 1; index >= 0; index-- {
			w.firsts[packageOnTarget{w.Specs[index].Package.Name, w.Specs[index].Target}] = index
		}
	})
	if index, found := w.firsts[packageOnTarget{job.Name, job.Target}]; found && index < job.Index {
		return Where(job)
	}
	return ""
}

func (w *Writer) folder(job protocol.JobRecord) string {
	return filepath.Join(w.Home.Run(w.Run), "outputs", slug(job))
}

func (w *Writer) workspace(port Port, elements ...string) string {
	return filepath.Join(append([]string{w.Home.Workspace(port.Job.Target)}, elements...)...)
}

// writeDocuments writes each document under its own name in the run's folder, and under Atesor's in the workspace.
func (w *Writer) writeDocuments(port Port, trace []protocol.Event, files *Files) error {
	state, err := stateFile(port, trace)
	if err != nil {
		return err
	}
	files.Folder = w.folder(port.Job)
	stem, stamp := w.workspace(port, "output", port.stem()), port.stamp()
	var problems []error
	write := func(own document, shared string) string {
		path := filepath.Join(files.Folder, own.name)
		problems = append(problems, own.writeIn(files.Folder))
		if shared == "" {
			return path
		}
		own.name = filepath.Base(shared)
		problems = append(problems, own.writeIn(filepath.Dir(shared)))
		return shared
	}
	files.Report = write(document{name: "report.md", content: Report(port, trace)}, stem+"_report_"+stamp+".md")
	files.State = write(document{name: "state.json", content: state}, stem+"_state_"+stamp+".json")
	if port.Result.Recipe == nil {
		return errors.Join(problems...)
	}
	recipeJSON, err := Indented(RecipeFile(port))
	if err != nil {
		return err
	}
	// A failure does not replace the last recipe that worked.
	var sharedRecipe, sharedScript string
	if port.Built() {
		if err := w.keepForeignGuide(port, stem+"_recipe.md"); err != nil {
			return err
		}
		files.Guide = write(document{name: zipGuide, content: Guide(port)}, stem+"_recipe.md")
		sharedRecipe, sharedScript = stem+"_recipe.json", stem+"_build.sh"
	}
	files.Recipe = write(document{name: recipeName, content: recipeJSON}, sharedRecipe)
	files.Script = write(document{name: scriptName, content: []byte(recipe.Standalone(port.Result)), mode: 0o755}, sharedScript)
	if port.Job.Round > 0 {
		problems = append(problems, os.RemoveAll(filepath.Join(files.Folder, "patches")))
	}
	for index, mail := range PatchSeries(port, DefaultAuthor) {
		name := fmt.Sprintf("patch_%d.patch", index+1)
		problems = append(problems,
			document{name: mail.Filename, content: mail.Content}.writeIn(filepath.Join(files.Folder, "patches")),
			document{name: name, content: []byte(port.recipe().Patches[index].Diff)}.writeIn(stem+"_patches_"+stamp))
	}
	return errors.Join(problems...)
}

func (w *Writer) writeLogs(ctx context.Context, port Port, trace []protocol.Event, files *Files) error {
	log, batchLog := filepath.Join(w.folder(port.Job), "build.log"), w.workspace(port, "output", "batch_logs", port.stem()+".log")
	err := replaceFile(log, 0o644, func(out io.Writer) error {
		if port.reused() {
			_, err := out.Write(reusedLog(port))
			return err
		}
		return copyBatchLog(ctx, out, w.Store, port)
	})
	if err == nil {
		files.Log, err = log, share(log, batchLog)
	}
	// The stamp keeps a second fetch of the same try from adding to the logs again.
	stamp := document{name: ".logged", content: []byte(port.identity() + "\n")}
	stamped, _ := os.ReadFile(filepath.Join(w.folder(port.Job), stamp.name))
	isNew := !bytes.Equal(stamped, stamp.content)
	add := func(path, header string, content []byte) {
		if isNew || !fileutil.Exists(path) {
			err = errors.Join(err, appendFile(path, header, content))
		}
	}
	agent, calls := w.workspace(port, "logs", "agent_"+port.stem()+".log"), w.workspace(port, "logs", "agent-call_"+port.stem()+".log")
	err = errors.Join(err, rotate(agent), rotate(calls))
	add(agent, "", agentLog(port, trace))
	add(calls, callLogHeader, callLog(port, trace))
	if lines := diagnostics(port); len(lines) > 0 {
		add(w.EngineLog(), "", lines)
	}
	events := trajectory(port, trace)
	add(filepath.Join(w.Home.Run(w.Run), trajectoriesName, slug(port.Job)+".jsonl"), "", events)
	add(filepath.Join(w.Home.Run(w.Run), traceName), "", events)
	return errors.Join(err, stamp.writeIn(w.folder(port.Job)))
}

// writeZip returns the port's zip. A package that was not built again keeps the zip that it has.
func (w *Writer) writeZip(ctx context.Context, port Port) (string, error) {
	notes := filepath.Join(w.Home.Runtime(), "latest-zips")
	latest, _ := os.ReadFile(filepath.Join(notes, slug(port.Job))) // Without the note, the zip is written again.
	path := w.workspace(port, "packages", filepath.Base(string(latest)))
	if !isZipOf(path, port) {
		var err error
		path, err = writeZipFile(w.workspace(port, "packages", ZipName(port)), port, func(out io.Writer) error {
			return Zip(ctx, out, w.Store, port)
		})
		if err == nil {
			err = document{name: slug(port.Job), content: []byte(filepath.Base(path))}.writeIn(notes)
		}
		if err != nil {
			return "", err
		}
	}
	return path, share(path, filepath.Join(w.folder(port.Job), filepath.Base(path)))
}

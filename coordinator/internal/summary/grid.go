package summary

import (
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/protocol"
)

// PageRows keeps a page of a run of any size quick to send and to draw.
const PageRows = 200

const concurrentReads = 16

// Filter narrows a run's jobs. Status is a verdict, RUNNING, WAITING or "failing", and Trait a trait's key.
type Filter struct {
	Search string `json:"search,omitempty"`
	Status string `json:"status,omitempty"`
	Cause  string `json:"cause,omitempty"`
	Trait  string `json:"trait,omitempty"`
}

// Admits reports whether a job passes the filter.
func (f Filter) Admits(job protocol.JobRecord) bool {
	return f.admitsKind(kindOf(&job)) && f.finds(job.Name, job.Cause, job.Message)
}

func (f Filter) admitsKind(k kind) bool {
	failing := k.Done && k.State != string(protocol.StatusPass) && k.State != string(protocol.StatusSkipped)
	return (f.Status == "" || strings.EqualFold(f.Status, k.State) || f.Status == "failing" && failing) &&
		(f.Cause == "" || f.Cause == string(k.Cause)) && (f.Trait == "" || slices.Contains(k.Traits.keys(), f.Trait))
}

func (f Filter) finds(name string, cause protocol.Cause, message string) bool {
	search := strings.ToLower(strings.TrimSpace(f.Search))
	return search == "" || strings.Contains(strings.ToLower(name+" "+string(cause)+" "+message), search)
}

// GridRequest asks for one page of a run's packages, counted from 1.
type GridRequest struct {
	Run    string `json:"run"`
	Filter Filter `json:"filter"`
	Page   int    `json:"page"`
}

// Grid is a page of a run's packages, by platform and target.
type Grid struct {
	Columns []string `json:"columns"`
	Rows    []Row    `json:"rows"`
	// Page is the nearest to the one asked for. It has the rows from First to Last, of the Matching ones.
	Page     int `json:"page"`
	First    int `json:"first"`
	Last     int `json:"last"`
	Matching int `json:"matching"`

	// The rest is of the whole run. Waits counts its jobs by their reason to wait, and Counts by trait.
	Causes      []protocol.Cause `json:"causes"`
	Waits       map[string]int   `json:"waits"`
	Counts      map[string]int   `json:"counts"`
	SecondsLeft float64          `json:"seconds_left"`
}

// Row is a package, with a job or nil for each column.
type Row struct {
	Name  string                `json:"name"`
	Cells []*protocol.JobRecord `json:"cells"`
}

// Lead is the id of the job that the package's name links to: its first that did not pass, or else its first.
func (row Row) Lead() (id string) {
	for _, job := range row.Cells {
		if job != nil && job.Status != protocol.StatusPass {
			return job.ID
		} else if job != nil && id == "" {
			id = job.ID
		}
	}
	return id
}

// Grid returns a page of the packages that have a job which the filter admits. It reads only that page's jobs,
// several at a time.
func (x *Index) Grid(filter Filter, page, pageRows int, read func(number int, name string) (*protocol.JobRecord, error)) (Grid, error) {
	grid, packages := x.overall(), x.packages(filter)
	grid.Matching = len(packages)
	grid.Page = max(1, min(page, (len(packages)+pageRows-1)/pageRows))
	grid.First, grid.Last = (grid.Page-1)*pageRows+1, min(grid.Page*pageRows, len(packages))
	var reads errgroup.Group
	reads.SetLimit(concurrentReads)
	for _, places := range packages[grid.First-1 : grid.Last] {
		row := Row{Name: x.Names[places[0]], Cells: make([]*protocol.JobRecord, len(grid.Columns))}
		for _, at := range places {
			reads.Go(func() (err error) {
				row.Cells[slices.Index(grid.Columns, x.Kinds[x.KindOf[at]].column())], err = read(x.Numbers[at], row.Name)
				return err
			})
		}
		grid.Rows = append(grid.Rows, row)
	}
	return grid, reads.Wait()
}

// overall returns a grid without rows.
func (x *Index) overall() Grid {
	grid := Grid{Waits: map[string]int{}, Counts: map[string]int{}, SecondsLeft: x.SecondsLeft}
	jobs := make([]int, len(x.Kinds))
	for _, place := range x.KindOf {
		jobs[place]++
	}
	for place, k := range x.Kinds {
		grid.Columns = append(grid.Columns, k.column())
		if k.Done && k.Cause != "" {
			grid.Causes = append(grid.Causes, k.Cause)
		}
		if k.Waiting != "" {
			grid.Waits[k.Waiting] += jobs[place]
		}
		for _, key := range k.Traits.keys() {
			grid.Counts[key] += jobs[place]
		}
	}
	slices.Sort(grid.Columns)
	slices.Sort(grid.Causes)
	grid.Columns, grid.Causes = slices.Compact(grid.Columns), slices.Compact(grid.Causes)
	return grid
}

// packages returns the places of the jobs of each package that matches, by name.
func (x *Index) packages(filter Filter) (packages [][]int) {
	admitted := make([]bool, len(x.Kinds))
	for place, k := range x.Kinds {
		admitted[place] = filter.admitsKind(k)
	}
	start, matches := 0, false
	for i, at := range x.ByName {
		k := x.KindOf[at]
		matches = matches || admitted[k] && filter.finds(x.Names[at], x.Kinds[k].Cause, x.Messages[x.MessageOf[at]])
		if end := i + 1; end == len(x.ByName) || x.Names[x.ByName[end]] != x.Names[at] {
			if matches {
				packages = append(packages, x.ByName[start:end])
			}
			start, matches = end, false
		}
	}
	return packages
}

package web

import (
	"fmt"
	"html"
	"html/template"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/coordinator/internal/summary"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/internal/report"
)

// site renders pages, for a server or for an export.
type site struct {
	client    *coordinator.Client
	templates *template.Template
	// exported is the set of runs whose pages an export has, and nil on a server.
	exported map[string]bool
}

// page is a template's name and what it shows.
type page struct {
	Name  string
	Title string
	View  any
	// Live pages are fetched again while they are open, and Watched ones too, but less often.
	Live, Watched bool
	SignedIn      bool
	Path          string
}

func newSite(client *coordinator.Client, exported map[string]bool) *site {
	s := &site{client: client, exported: exported}
	s.templates = template.Must(template.New("").Funcs(template.FuncMap{
		"static": func() bool { return exported != nil }, "href": s.href, "asset": s.asset,
		"badge": badgeOf, "state": summary.StateOf, "seconds": plain.Seconds, "count": plain.Count, "tally": report.Tally, "where": report.Where,
		"text": plain.Text, "when": when, "short": shortRevision, "diffLines": diffLines, "join": strings.Join, "passRate": passRate,
		"cut": plain.Cut, "source": report.SourceText, "sides": sidesOf, "traits": summary.TraitsOf, "tags": tagsOf, "proofTags": proofTags,
		"meaning": evidence.Meaning, "fails": evidence.Fails,
		"pair": func(first, second any) []any { return []any{first, second} },
	}).ParseFS(assets, "templates/*.html"))
	return s
}

func (s *site) render(w io.Writer, shown page) error {
	return s.templates.ExecuteTemplate(w, shown.Name+".html", shown)
}

func (s *site) asset(name string) string {
	if s.exported != nil {
		return "static/" + name
	}
	return "/static/" + name
}

// href returns a link's attribute, or nothing for a page that an export lacks.
func (s *site) href(kind string, names ...string) template.HTMLAttr {
	target := s.livePath(kind, names)
	if s.exported != nil {
		target = s.exportedName(kind, names)
	}
	if target == "" {
		return ""
	}
	return template.HTMLAttr(`href="` + html.EscapeString(target) + `"`)
}

func (*site) livePath(kind string, names []string) string {
	switch kind {
	case "front":
		return "/"
	case "changes":
		return "/?run=" + url.QueryEscape(names[0])
	case "run", "job":
		return "/" + kind + "s/" + url.PathEscape(names[0])
	case "log":
		return apiRoot + "/jobs/" + url.PathEscape(names[0]) + "/log"
	case "file":
		return apiRoot + "/jobs/" + url.PathEscape(names[0]) + "/files/" + url.PathEscape(names[1])
	default:
		return "/" + kind
	}
}

// exportedName keeps every file in one folder, so that links work wherever it is published.
func (s *site) exportedName(kind string, names []string) string {
	if kind == "front" {
		return "index.html"
	}
	if len(names) == 0 {
		return kind + ".html"
	}
	run, _, _ := strings.Cut(names[0], ".")
	// Some hosts read a plus sign in a path as a space.
	id := strings.ReplaceAll(names[0], "+", "_")
	switch {
	case !s.exported[run] || kind == "file" && names[1] == zipFile:
		return ""
	case kind == "log":
		return "log-" + id + ".txt"
	case kind == "file":
		return "file-" + id + "-" + names[1]
	default:
		return kind + "-" + id + ".html"
	}
}

// badge shows a state by shape and word, besides colour.
type badge struct{ Class, Mark, Word string }

func badgeOf(state any) badge {
	word := fmt.Sprint(state)
	switch strings.ToLower(word) {
	case "pass", "passed", "ready", "kept", "faster", "accepted", "alike":
		return badge{"good", "✓", word}
	case "fail", "failed", "error", "quarantined", "slower", "rejected", "build failed", "different":
		return badge{"bad", "✕", word}
	case "timeout", "absent":
		return badge{"bad", "!", word}
	case "unverified", "unstable", "probation", "draining", "interrupted", "unavailable":
		return badge{"warn", "?", word}
	case "running":
		return badge{"busy", "▸", word}
	default:
		return badge{"idle", "–", word}
	}
}

func when(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	return at.Local().Format("2006-01-02 15:04 -0700")
}

// shortRevision cuts a hash, and leaves a version alone.
func shortRevision(revision string) string {
	if len(revision) >= 40 && strings.Trim(revision, "0123456789abcdef") == "" {
		return revision[:12]
	}
	return revision
}

type diffLine struct{ Class, Text string }

func diffLines(diff string) []diffLine {
	const most = 400
	var lines []diffLine
	for text := range strings.Lines(plain.Text(diff)) {
		line := diffLine{Text: strings.TrimSuffix(text, "\n")}
		switch {
		case len(lines) == most:
			return append(lines, diffLine{"meta", "… the rest is in patches.mbox"})
		case strings.HasPrefix(text, "+++ "), strings.HasPrefix(text, "--- "), strings.HasPrefix(text, "@@"), strings.HasPrefix(text, "diff "):
			line.Class = "meta"
		case text[0] == '+':
			line.Class = "added"
		case text[0] == '-':
			line.Class = "removed"
		}
		lines = append(lines, line)
	}
	return lines
}

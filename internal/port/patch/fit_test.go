package patch

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/portyard/portyard/protocol"
)

const (
	function = "int get(int i)\n{\n\tint n = size();\n\tlock();\n\tv = table[i];\n\tunlock();\n\tcount++;\n\treturn v;\n}\n"
	checked  = "\tv = i < n ? table[i] : 0;\n"
)

func edit(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func fix(text string) string { return edit(text, "\tv = table[i];\n", checked) }

// fitAndApply fits a diff to a file, and applies the fitted patch strictly, as a build does.
func fitAndApply(t rapid.TB, dir, name, text, diff string) (protocol.Patch, string, error) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	overlay, err := NewOverlay(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer overlay.Close()
	fitted, err := overlay.Fit(protocol.Patch{Diff: diff})
	if fitted.AsGiven().Diff != diff {
		t.Fatalf("the given diff became %q", fitted.AsGiven().Diff)
	}
	if err == nil && fitted.Fit != protocol.FitMerged {
		if err := Apply(dir, fitted); err != nil {
			t.Fatalf("the fitted patch does not apply: %v", err)
		}
	}
	return fitted, readBack(t, dir, name), err
}

func TestFit(t *testing.T) {
	const failed = protocol.FitFailed
	comment := edit(function, "return v;", "return v; /* why */")
	spaced := edit(function, "\tlock();", "\tlock ( );  ")
	indented := edit(function, "\tcount", "    count")
	inserted := edit(function, "\tcount++;\n", "\ttrace();\n\tcount++;\n")
	for _, test := range []struct {
		name, file, upstream string
		fit                  protocol.Fit
	}{
		{"unchanged", "a.c", function, ""},
		{"moved", "a.c", "\n\n" + function, ""},
		{"a comment in the context", "a.c", comment, protocol.FitFuzz},
		{"a new line in the context", "a.c", inserted, protocol.FitFuzz},
		{"white space next to the change", "a.c", spaced, protocol.FitWhiteSpace},
		{"indentation in C", "a.c", indented, protocol.FitWhiteSpace},
		{"indentation in Python", "a.py", edit(function, "\tlock", "lock"), failed},
		{"merged", "a.c", fix(function), protocol.FitMerged},
		{"merged and reformatted", "a.c", fix(spaced), protocol.FitMerged},
		{"the line itself changed", "a.c", edit(function, "table[i]", "table[i+1]"), failed},
		{"its neighbour changed", "a.c", edit(function, "\tlock()", "\ti++"), failed},
		{"most context changed", "a.c", edit(function, "size", "len", "count", "hits", "return v", "return -v"), failed},
		{"two likely places", "a.c", comment + comment, failed},
		{"a patched look-alike beside the changed place", "a.c", fix(function) + comment, failed},
		{"merged, beside an unpatched look-alike", "a.c", fix(function) + function, failed},
	} {
		t.Run(test.name, func(t *testing.T) {
			fitted, got, err := fitAndApply(t, t.TempDir(), test.file, test.upstream, FileDiff(test.file, function, fix(function)))
			want := test.upstream
			if test.fit != failed {
				want = fix(want)
			}
			if fitted.Fit != test.fit || got != want || (err != nil) != (test.fit == failed) {
				t.Errorf("fit %q, want %q; error %v; the file is\n%s", fitted.Fit, test.fit, err, got)
			}
		})
	}
}

func TestFitAtTheEdges(t *testing.T) {
	long := function + strings.Repeat("\n", 9) + "end\n"
	crlf := func(text string) string { return edit(text, "\n", "\r\n") }
	for _, test := range []struct {
		name, before, after, upstream, want string
		fit                                 protocol.Fit
	}{
		{"an addition is not made twice", function, function + "x\n", function + "x\n", function + "x\n", protocol.FitMerged},
		{"a changed last line is no merged removal", function + "x\n", function, function + "y\n", function + "y\n", protocol.FitFailed},
		{"a new file that upstream has", "", function, function, function, protocol.FitMerged},
		{"a new file that upstream wrote otherwise", "", function, "other\n", "other\n", protocol.FitFailed},
		{"one hunk of two is merged", long, fix(long) + "x\n", fix(long), fix(long) + "x\n", protocol.FitPartlyMerged},
		{"other line ends", function, fix(function), crlf(function), crlf(fix(function)), protocol.FitWhiteSpace},
	} {
		t.Run(test.name, func(t *testing.T) {
			fitted, got, err := fitAndApply(t, t.TempDir(), "a.c", test.upstream, FileDiff("a.c", test.before, test.after))
			if fitted.Fit != test.fit || got != test.want {
				t.Errorf("fit %q, want %q; error %v; the file is\n%s", fitted.Fit, test.fit, err, got)
			}
		})
	}
}

func TestAPatchAlwaysFitsTheFileItWasMadeFrom(t *testing.T) {
	text, dir := rapid.StringMatching(`([ab ]{0,2}\n){1,20}[ab]?`), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		if before == after {
			return
		}
		if fitted, got, err := fitAndApply(t, dir, "a.c", before, FileDiff("a.c", before, after)); got != after || fitted.Fit != "" {
			t.Fatalf("got %q with fit %q and %v, want %q", got, fitted.Fit, err, after)
		}
	})
}

func TestGitMergesAFittedPatchIntoALaterRevision(t *testing.T) {
	dir := writeTree(t, map[string]string{"a.c": function})
	git := func(stdin string, args ...string) {
		cmd := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.org"}, args...)...)
		cmd.Dir, cmd.Stdin = dir, strings.NewReader(stdin)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %v: %v: %s", args, err, out)
		}
	}
	_, traditional, _ := strings.Cut(FileDiff("a.c", function, fix(function)), "100644\n")
	fitted, _, err := fitAndApply(t, t.TempDir(), "a.c", function, traditional)
	later := edit(function, "count++", "hits++")
	git("", "init", "-q")
	git("", "add", ".")
	git("", "commit", "-qm", "first")
	if err != nil || os.WriteFile(filepath.Join(dir, "a.c"), []byte(later), 0o644) != nil {
		t.Fatal("cannot make the later revision", err)
	}
	git("", "commit", "-qam", "later")
	git("From: t <t@example.org>\nSubject: fix\n\n---\n"+fitted.Diff, "am", "-3")
	if got := readBack(t, dir, "a.c"); got != fix(later) {
		t.Errorf("git made\n%s", got)
	}
}

func FuzzReadAndFit(f *testing.F) {
	f.Add("one\n", FileDiff("a", "one\n", "two\n"))
	f.Add(edit(function, "count", "hits"), FileDiff("a.c", function, fix(function)))
	f.Fuzz(func(t *testing.T, text, diff string) {
		files, err := parseDiff(diff)
		if err != nil {
			return
		}
		for _, file := range files {
			if file.NewName != "" && !filepath.IsLocal(file.NewName) {
				t.Errorf("accepted the path %q", file.NewName)
			}
			strict, strictErr := patchText(text, file.TextFragments)
			fitted, fits, err := fitText(file.NewName, text, file.TextFragments)
			if err == nil && loosest(fits) == "" && (strictErr != nil || strict != fitted) {
				t.Errorf("an exact fit gave %q, and strict patching %q, %v", fitted, strict, strictErr)
			}
			if err == nil && loosest(fits) == protocol.FitMerged && fitted != text {
				t.Errorf("a merged patch changed %q to %q", text, fitted)
			}
		}
	})
}

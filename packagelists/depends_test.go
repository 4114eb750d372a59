package packagelists

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/protocol"
)

func TestDependsInEveryFormat(t *testing.T) {
	const app, lib, base = "https://example.org/say", "https://example.org/word", "https://example.org/base"
	for file, content := range map[string]string{
		"a.json": `{"$schema_version": 1, "packages": [{"url": "` + app + `", "depends": ["WORD", "base", "word"]}, {"url": "` + lib + `"}, {"url": "` + base + `"}]}`,
		"a.csv":  "url,Depends on\r\n" + app + ",\"word, base\"\r\n" + lib + ",\r\n" + base + "\r\n",
		"a.tsv":  "url\tdepends\n" + app + "\tword;base\n" + lib + "\n" + base + "\n",
		"a.txt":  app + "  depends=word, base # why\n" + lib + "\n" + base + "\n",
	} {
		list, err := load(t, file, content)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		if diff := cmp.Diff([]string{"word", "base"}, list.Packages[0].Depends); diff != "" || len(list.Problems) > 0 {
			t.Errorf("%s: %v\n%s", file, list.Problems, diff)
		}
	}
}

func dependsTable(rows ...string) string {
	table := "name,depends,url\n"
	for i, row := range rows {
		table += fmt.Sprintf("%s,https://example.org/%d\n", row, i)
	}
	return table
}

func TestDependsThatCannotBeMetAreRefusedWithTheirPath(t *testing.T) {
	long := []string{"p0,"}
	for i := range protocol.MaxSupplies + 1 {
		long = append(long, fmt.Sprintf("p%d,p%d", i+1, i))
	}
	for want, rows := range map[string][]string{
		":3: `depends` has a cycle, so remove one step of it: b -> c -> d -> b": {"a,b", "b,c", "c,d", "d,b"},
		":2: `depends` has a cycle, so remove one step of it: a -> a":           {"a,a"},
		":3: b -> zlib1g-dev: no entry has that name":                           {"a,b", "b,zlib1g-dev"},
		"p501 depends on 501 entries":                                           long,
	} {
		if _, err := load(t, "a.csv", dependsTable(rows...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAFilterKeepsWhatItsPackagesDependOn(t *testing.T) {
	list, err := load(t, "a.csv", dependsTable("app,mid", "other,base", "mid,base", "base,"))
	if err != nil {
		t.Fatal(err)
	}
	if selected, err := (Filter{Only: []string{"app"}}).Apply(list.Packages); err != nil || names(selected) != "app mid base" {
		t.Errorf("got %s, %v", names(selected), err)
	}
}

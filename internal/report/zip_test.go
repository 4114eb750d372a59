package report_test

import (
	"archive/zip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

func unzip(t *testing.T, path string) (map[string]string, map[string]fs.FileMode) {
	t.Helper()
	reader, err := zip.OpenReader(path)
	must(t, err)
	contents, modes := map[string]string{}, map[string]fs.FileMode{}
	for _, file := range reader.File {
		opened, err := file.Open()
		must(t, err)
		content, err := io.ReadAll(opened)
		must(t, err)
		contents[file.Name], modes[file.Name] = string(content), file.Mode()
	}
	must(t, reader.Close())
	return contents, modes
}

func TestZipHoldsEveryOutputWithItsMode(t *testing.T) {
	for _, cached := range []bool{false, true} {
		f := newFixture(t)
		if cached {
			f.cache()
		}
		contents, modes := unzip(t, f.write().Zip)
		want := map[string]fs.FileMode{
			"build_recipe.md": 0o644, "manifest.json": 0o644, "SHA256SUMS": 0o644, "recipe.json": 0o644, "build.sh": 0o755,
			"zlib.log": 0o644, "agent_zlib.log": 0o644, "zlib/zip.c": 0o644, "zlib/_build/minizip": 0o755,
			"stage/usr/lib/libz.so.1": 0o755, "stage/usr/lib/libz.so": fs.ModeSymlink | 0o777, "system/root/go/bin/tool": 0o700,
		}
		if diff := cmp.Diff(want, modes); diff != "" {
			t.Error(diff)
		}
		if contents["build_recipe.md"] != f.read("workspace/output/zlib_recipe.md") || contents["zlib.log"] != "cc -c zip.c\n" {
			t.Error("the zip's guide or log is not the port's")
		}
		for name, mode := range modes {
			if mode.IsRegular() && name != "SHA256SUMS" {
				inOrder(t, contents["SHA256SUMS"], sum(contents[name])+"  "+name+"\n")
			}
		}

		manifest := decode(t, contents["manifest.json"])
		hasKeys(t, manifest, "repo_url legacy_package_stem logs_in_zip source image tools system_packages")
		hasKeys(t, manifest["verification"], "status verified reason source_commit counts abi_warnings expected_missing truncated scan_error")
		hasKeys(t, manifest["package_tests"], "status framework command exit_code duration_seconds reason")
		for key, value := range map[string]any{
			"schema_version": 2.0, "repo_name": "zlib", "package_stem": "madler-zlib", "platform": "debian", "created_at": "2026-08-12T15:31:45+08:00",
			"recipe_filename_in_zip": "build_recipe.md", "source_root_in_zip": "zlib", "image": "portyard-debian", "machine": nil, "optimization": nil,
		} {
			if manifest[key] != value {
				t.Errorf("%s = %v, want %v", key, manifest[key], value)
			}
		}
		for _, listed := range manifest["artifacts"].([]any) {
			hasKeys(t, listed, "path type arch abi size in_zip role path_in_zip sha256")
			if artifact := listed.(map[string]any); artifact["sha256"] != sum(contents[artifact["path_in_zip"].(string)]) {
				t.Errorf("%v does not match the zip", artifact)
			}
		}
	}
}

func TestZipCannotWriteOutsideItsFolder(t *testing.T) {
	f := newFixture(t)
	f.objects["outputs"] = packed(t, append(slices.Clone(builtFiles),
		entry{name: "tree/../../escape", content: "x"}, entry{name: "manifest.json", content: "x"}, entry{name: "tree/suid", mode: 0o4755},
		entry{name: "stage/up", link: "../../etc"}, entry{name: "stage/usr/bin/z", link: "/usr/lib/libz.so.1"},
		entry{name: "stage/lib", link: "usr/lib"}, entry{name: "stage/lib/through", content: "x"})...)
	contents, modes := unzip(t, f.write().Zip)
	if slices.ContainsFunc(slices.Collect(maps.Keys(contents)), func(name string) bool {
		return strings.Contains(name, "escape") || name == "stage/up" || name == "stage/lib/through" || contents[name] == "x"
	}) {
		t.Errorf("the zip holds %v", slices.Sorted(maps.Keys(contents)))
	}
	if contents["stage/usr/bin/z"] != "../lib/libz.so.1" || modes["zlib/suid"] != 0o755 {
		t.Errorf("link %q, mode %v", contents["stage/usr/bin/z"], modes["zlib/suid"])
	}
}

func TestZipRefusesOutputsThatDifferFromTheVerified(t *testing.T) {
	f := newFixture(t)
	f.objects["outputs"] = packed(t, builtFiles[:2]...)
	if _, err := f.writer.Write(t.Context(), f.job); !errors.Is(err, report.ErrZip) || len(f.files("workspace/packages")) > 0 {
		t.Errorf("got %v", err)
	}
}

func TestZipNames(t *testing.T) {
	f := newFixture(t)
	const name = "workspace/packages/madler-zlib-20260812-153145-debian"
	must(t, os.MkdirAll(f.path("workspace/packages"), 0o755))
	must(t, os.WriteFile(f.path(name+".zip"), []byte("another's"), 0o644))
	must(t, os.WriteFile(f.path(name+".1.zip.part"), []byte("left by a killed run"), 0o644))
	if got := f.write().Zip; got != f.path(name+".1.zip") || len(f.files("workspace/packages")) != 2 {
		t.Errorf("the zip is %s", got)
	}
	if row, err := f.writer.Describe(t.Context(), f.job); err != nil || row.Zip != f.path(name+".1.zip") {
		t.Errorf("Describe found %q, %v", row.Zip, err)
	}
	for url, want := range map[string]string{
		"git@example.org:Group/Tool.git": "group-tool", "https://example.org/a/b/tool/": "b-tool",
		"https://example.org/tool": "tool", "file:///srv/git/x": "zlib",
	} {
		f.job.URL = url
		if got := report.ZipName(f.port()); got != want+"-20260812-153145-debian.zip" {
			t.Errorf("%s is named %s", url, got)
		}
	}
	f.job.Name, f.result.Source.Kind = "stage", protocol.SourceArchive
	if contents, _ := unzip(t, f.write().Zip); contents["stage-source/zip.c"] == "" {
		t.Error("a package named stage was mixed with the staged install")
	}
}

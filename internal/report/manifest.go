package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/portyard/portyard/protocol"
)

type zippedArtifact struct {
	artifactRecord
	InZip     bool   `json:"in_zip"`
	PathInZip string `json:"path_in_zip,omitempty"`
}

// manifest describes the files that are in the zip so far, and checks them against the verification.
func (p *packer) manifest(logs []string) ([]byte, error) {
	port, result := p.port, p.port.Result
	artifacts := []zippedArtifact{}
	for _, artifact := range port.verification().RISCV64 {
		zipped, name := zippedArtifact{artifactRecord: port.artifact(artifact)}, port.zipPath(artifact.Path)
		if zipped.SHA256, zipped.InZip = p.sumOf(name, artifact); zipped.InZip {
			zipped.PathInZip = name
		}
		if artifact.SHA256 != "" && zipped.SHA256 != artifact.SHA256 {
			return nil, fmt.Errorf("its stored outputs lack %s as it was verified: port it again with --force", artifact.Path)
		}
		artifacts = append(artifacts, zipped)
	}
	source := result.Source
	source.Object = nil // It means nothing outside the store.
	manifest := object{
		"schema_version": 2, "repo_name": port.Job.Name, "repo_url": port.url(),
		"package_stem": port.packageStem(), "legacy_package_stem": port.name(),
		"platform": platformName(port.Job), "created_at": port.ended().Format(time.RFC3339),
		"verification": briefVerification(port), "artifacts": artifacts, "package_tests": testsRecord(port.tests(), false),
		"recipe_filename_in_zip": zipGuide, "source_root_in_zip": port.zipRoot(), "logs_in_zip": logs,

		"run": port.Job.Run, "status": result.Status, "cached": port.Job.Cached, "target": port.Job.Target, "node": result.Node,
		"emulated_board": result.EmulatedBoard, "source": source, "source_date_epoch": result.SourceEpoch,
		"image": result.Environment.Image, "image_layers": result.Environment.Layers,
		"tools": result.Environment.Tools, "system_packages": result.Environment.Packages,
		"patches": list(patchRows(result.Recipe)), "dropped_patches": list(result.DroppedPatches),
		"concessions": list(port.recipe().Concessions), "links": p.links, "sums_filename_in_zip": zipSums,
		"evidence": result.Evidence, "twin": result.Twin,
	}
	if port.optimizeRequested() {
		p.addPerformance(manifest)
	}
	return Indented(manifest)
}

// packageStem is <owner>-<repo> for a remote repository, and else the package's name.
func (p Port) packageStem() string {
	url := p.url()
	if p.Result.Source.Kind != protocol.SourceGit || strings.HasPrefix(url, "/") || strings.HasPrefix(url, "file:") {
		return strings.ToLower(p.name())
	}
	_, location, found := strings.Cut(url, "://")
	if !found {
		location = strings.Replace(url, ":", "/", 1) // git@host:owner/repo
	}
	segments := strings.Split(strings.TrimSuffix(strings.TrimRight(location, "/"), ".git"), "/")
	return strings.ToLower(fileName(strings.Join(last(segments[1:], 2), "-")))
}

// ZipName is the name of the port's zip.
func ZipName(port Port) string {
	return fmt.Sprintf("%s-%s-%s.zip", port.packageStem(), port.ended().Format("20060102-150405"), fileName(platformName(port.Job)))
}

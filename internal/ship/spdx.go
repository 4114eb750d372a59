package ship

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spdx/tools-golang/spdx/v2/common"
	spdx "github.com/spdx/tools-golang/spdx/v2/v2_3"

	"github.com/portyard/portyard/protocol"
)

var spdxFormat = &Format{
	Name:  FormatSPDX,
	files: func(p *Package) []File { return []File{{Name: p.Name + ".spdx.json", Write: p.writeSPDX}} },
}

const (
	noAssertion                  = "NOASSERTION"
	packageID   common.ElementID = "Package"
)

// bill is an SPDX document under construction.
type bill struct {
	spdx.Document
	p *Package
}

func (p *Package) writeSPDX(w io.Writer) error {
	b := &bill{p: p, Document: spdx.Document{
		SPDXVersion: spdx.Version, DataLicense: spdx.DataLicense, SPDXIdentifier: "DOCUMENT",
		DocumentName: p.Name + "-" + p.Version.String(),
		CreationInfo: &spdx.CreationInfo{
			Creators: []common.Creator{{CreatorType: "Tool", Creator: "portyard"}}, Created: p.time().Format(time.RFC3339),
		},
	}}
	b.addPackageAndSource()
	b.addPatches()
	b.addOthers()
	unnamed, err := json.Marshal(b.Document)
	if err != nil {
		return err
	}
	b.DocumentNamespace = fmt.Sprintf("https://spdx.org/spdxdocs/%s-%x", url.PathEscape(p.Name), sha256.Sum256(unnamed))
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(b.Document)
}

func (b *bill) add(id common.ElementID, name, version string) *spdx.Package {
	pkg := &spdx.Package{
		PackageSPDXIdentifier: id, PackageName: line(name), PackageVersion: line(version), PackageDownloadLocation: noAssertion,
		PackageLicenseConcluded: noAssertion, PackageLicenseDeclared: noAssertion, PackageCopyrightText: noAssertion,
	}
	b.Packages = append(b.Packages, pkg)
	return pkg
}

func (b *bill) relate(from common.ElementID, relation string, to common.ElementID) {
	b.Relationships = append(b.Relationships, &spdx.Relationship{
		RefA: common.DocElementID{ElementRefID: from}, Relationship: relation, RefB: common.DocElementID{ElementRefID: to},
	})
}

func (b *bill) addPackageAndSource() {
	p, source := b.p, b.p.Result.Source
	licence := p.Licence()
	if licence != "" && !isExpression(licence) {
		b.OtherLicenses = []*spdx.OtherLicense{{
			LicenseIdentifier: "LicenseRef-listed", LicenseName: licence, ExtractedText: cmp.Or(p.Payload.Notices, licence),
		}}
		licence = "LicenseRef-listed"
	}
	built := b.add(packageID, p.Name, p.Version.String())
	built.PackageLicenseDeclared, built.PackageSummary = cmp.Or(licence, noAssertion), p.Summary()
	built.PackageSupplier = &common.Supplier{SupplierType: "Organization", Supplier: strings.NewReplacer("<", "(", ">", ")").Replace(p.maintainer())}
	built.BuiltDate = p.time().Format(time.RFC3339)
	built.PackageComment = fmt.Sprintf("Built for %s on %s (%s). Evidence: %s.", p.Arch, p.Result.Platform, p.Result.Target, p.Result.Evidence)
	b.relate("DOCUMENT", common.TypeRelationshipDescribe, packageID)

	from := b.add("Source", p.Entry, source.Revision)
	from.PrimaryPackagePurpose = "SOURCE"
	from.PackageLicenseDeclared = cmp.Or(p.Payload.detect(p.Payload.Notices), noAssertion)
	from.PackageSourceInfo = line(fmt.Sprintf("A source of kind %s, at revision %s %s", source.Kind, source.Revision, source.Ref))
	switch home := p.homepage(); {
	case source.Kind == protocol.SourceGit && home != "":
		from.PackageDownloadLocation = "git+" + home + "@" + source.Revision
	case source.Kind == protocol.SourceArchive:
		from.PackageDownloadLocation = cmp.Or(home, noAssertion)
		from.PackageChecksums = []common.Checksum{{Algorithm: common.SHA256, Value: source.Revision}}
	}
	b.relate(packageID, common.TypeRelationshipGeneratedFrom, "Source")
}

func (b *bill) addPatches() {
	if b.p.Result.Recipe == nil {
		return
	}
	for i, patch := range b.p.Result.Recipe.Patches {
		id := common.ElementID(fmt.Sprint("Patch-", i+1))
		b.Files = append(b.Files, &spdx.File{
			FileSPDXIdentifier: id, FileName: fmt.Sprintf("./patches/%04d.patch", i+1), FileCopyrightText: noAssertion,
			FileComment: fmt.Sprintf("%s (by %s)\n\n%s", line(patch.Title), patch.Origin, patch.Diff),
			Checksums: []common.Checksum{
				{Algorithm: common.SHA1, Value: fmt.Sprintf("%x", sha1.Sum([]byte(patch.Diff)))}, // SPDX demands it
				{Algorithm: common.SHA256, Value: fmt.Sprintf("%x", sha256.Sum256([]byte(patch.Diff)))},
			},
		})
		b.relate(id, common.TypeRelationshipPatchApplied, "Source")
	}
}

// addOthers adds the code that was compiled in, and what the package was built with and runs with.
func (b *bill) addOthers() {
	p := b.p
	next := func(name, version string) *spdx.Package {
		return b.add(common.ElementID(fmt.Sprint("Package-", len(b.Packages))), name, version)
	}
	for _, component := range p.Payload.Components {
		pkg := next(component.Name, component.Version)
		pkg.PackageLicenseDeclared = cmp.Or(p.Payload.detect(component.Notices), noAssertion)
		if component.Kind != protocol.ComponentSystem {
			locator := fmt.Sprintf("pkg:%s/%s@%s", component.Kind, (&url.URL{Path: component.Name}).EscapedPath(), url.QueryEscape(component.Version))
			pkg.PackageExternalReferences = []*spdx.PackageExternalReference{
				{Category: common.CategoryPackageManager, RefType: common.TypePackageManagerPURL, Locator: locator},
			}
		}
		b.relate(packageID, common.TypeRelationshipStaticLink, pkg.PackageSPDXIdentifier)
	}
	var linked []string
	for _, link := range p.Result.Contents.Links {
		linked = append(linked, cmp.Or(link.Package, link.Entry, link.Soname))
	}
	for _, name := range sortedSet(linked) {
		b.relate(packageID, common.TypeRelationshipDynamicLink, next(name, "").PackageSPDXIdentifier)
	}
	for _, other := range p.used {
		b.relate(next(other.Name, other.Version.String()).PackageSPDXIdentifier, common.TypeRelationshipBuildDependencyOf, packageID)
	}
	versions := p.Result.Environment.Packages
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		b.relate(next(name, versions[name]).PackageSPDXIdentifier, common.TypeRelationshipBuildDependencyOf, packageID)
	}
}

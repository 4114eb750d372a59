package buildsys

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/protocol"
)

// QMake is Qt's generator of makefiles. Most of its projects are for Qt 5, which is tried first.
var QMake = &System{
	Name:      "qmake",
	Language:  LanguageC,
	Sources:   cSources,
	Files:     []string{"*.pro", "*.pri"},
	Detect:    func(f Folder) bool { return qmakeProject(f) != "" },
	Plan:      qmakePlans,
	Tests:     qmakeTests,
	Generator: true,
}

var (
	// qmakeSetting tells its files from those of Prolog, IDL and ProGuard.
	qmakeSetting  = regexp.MustCompile(`(?m)^\s*(?:TEMPLATE|SOURCES|SUBDIRS|TARGET|QT)\s*[+*-]?=`)
	qtModuleList  = regexp.MustCompile(`(?m)^\s*QT\s*[+*]?=((?:.*\\\r?\n)*.*)`)
	qmakeTestCase = regexp.MustCompile(`CONFIG\s*[+*]?=.*\btestcase\b`)
)

// qtModules are Debian's packages, for Qt 5 and Qt 6, of the common modules outside Qt's base.
var qtModules = map[string][2]string{
	"charts": {"libqt5charts5-dev", "qt6-charts-dev"}, "core5compat": {"", "qt6-5compat-dev"},
	"designer": {"qttools5-dev", "qt6-tools-dev"}, "help": {"qttools5-dev", "qt6-tools-dev"}, "uitools": {"qttools5-dev", "qt6-tools-dev"},
	"multimedia": {"qtmultimedia5-dev", "qt6-multimedia-dev"}, "multimediawidgets": {"qtmultimedia5-dev", "qt6-multimedia-dev"},
	"qml": {"qtdeclarative5-dev", "qt6-declarative-dev"}, "quick": {"qtdeclarative5-dev", "qt6-declarative-dev"},
	"script": {"qtscript5-dev", ""}, "serialport": {"libqt5serialport5-dev", "qt6-serialport-dev"},
	"svg": {"libqt5svg5-dev", "qt6-svg-dev"}, "websockets": {"libqt5websockets5-dev", "qt6-websockets-dev"},
	"x11extras": {"libqt5x11extras5-dev", ""}, "xmlpatterns": {"libqt5xmlpatterns5-dev", ""},
}

// qmakeProject returns the folder's project file: the one with the package's name, or else one that gathers others, or the first.
func qmakeProject(f Folder) (best string) {
	for _, entry := range f.Tree.Entries(f.Dir) {
		name := entry.Name()
		if path.Ext(name) != ".pro" || !qmakeSetting.MatchString(f.Read(name)) {
			continue
		}
		if strings.EqualFold(name, f.Project+".pro") {
			return name
		}
		if best == "" || strings.Contains(f.Read(name), "SUBDIRS") {
			best = name
		}
	}
	return best
}

func qmakeText(f Folder) string {
	var text strings.Builder
	for _, name := range f.Tree.Named("*.pro", "*.pri") {
		text.WriteString(File{f.Tree, name}.code() + "\n")
	}
	return text.String()
}

func qmakePlans(f Folder) (plans []protocol.Recipe) {
	text := qmakeText(f)
	for column, qt := range []struct{ folder, base, qmake, translator string }{
		{"qt5", "qtbase5-dev", "qt5-qmake", "qttools5-dev-tools"},
		{"qt6", "qt6-base-dev", "qmake6", "qt6-l10n-tools"},
	} {
		packages := []string{qt.base, qt.qmake}
		if strings.Contains(text, "lrelease") {
			packages = append(packages, qt.translator)
		}
		for module := range strings.FieldsSeq(strings.Join(firstGroups(qtModuleList, text), " ")) {
			if name := qtModules[module][column]; name != "" && !slices.Contains(packages, name) {
				packages = append(packages, name)
			}
		}
		plans = append(plans, protocol.Recipe{Packages: packages, Steps: []protocol.Step{
			step(protocol.PhaseConfigure, "/usr/lib/"+qt.folder+"/bin/qmake PREFIX=/usr/local "+shellword.Quote("./"+qmakeProject(f))),
			step(protocol.PhaseBuild, `make -j "$JOBS"`),
			step(protocol.PhaseInstall, `make install INSTALL_ROOT="$STAGE"`),
		}})
	}
	return plans
}

// qmakeTests looks for a test case, since every makefile of qmake's has a check target.
func qmakeTests(f Folder) *TestSuite {
	if !qmakeTestCase.MatchString(qmakeText(f)) {
		return nil
	}
	empty := func(output string) bool { return !strings.Contains(output, "Start testing of") }
	return &TestSuite{Framework: "make", Command: "QT_QPA_PLATFORM=offscreen make -k check", Empty: empty}
}

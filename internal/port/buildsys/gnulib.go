package buildsys

import (
	"path"
	"regexp"

	"github.com/portyard/portyard/protocol"
)

var gnulibRevision = regexp.MustCompile(`(?m)^GNULIB_REVISION=["']?([0-9a-f]{7,40})\b`)

// gnulibPlans keep gnulib's bootstrap from downloading gnulib and translations, which nothing pins.
func gnulibPlans(f Folder) (plans []protocol.Recipe) {
	plan := func(before, gnulib string, packages ...string) protocol.Recipe {
		recipe := bootstrappedPlan(before + invocation(f, "bootstrap") + " --no-git --skip-po --copy --gnulib-srcdir=" + gnulib)
		recipe.Packages = packages
		if f.Read("po/POTFILES.in") != "" && len(f.Tree.Glob(path.Join(f.Dir, "po/*.po*"))) == 0 {
			recipe.Concessions = []string{"built without translations, which the source lacks"}
		}
		return recipe
	}
	if f.Read("gnulib/gnulib-tool") != "" {
		return append(plans, plan("", `"$PWD/gnulib"`))
	}
	// Debian's package holds gnulib's history too.
	if pinned := gnulibRevision.FindStringSubmatch(f.Read("bootstrap.conf")); pinned != nil {
		checkOut := "git clone -qn /usr/share/gnulib/gnulib.bundle /tmp/gnulib && git -C /tmp/gnulib checkout -q " + pinned[1]
		plans = append(plans, plan(checkOut+" && ", "/tmp/gnulib", "gnulib"))
	}
	packaged := plan("", "/usr/share/gnulib", "gnulib")
	packaged.Concessions = append(packaged.Concessions, "built with the distribution's release of gnulib, not upstream's")
	return append(plans, packaged)
}

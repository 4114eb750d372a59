package rules

// catalogue lists the rules in the order they are asked: sure and cheap ones before guesses.
var catalogue = []rule{
	{"fewer-jobs", fewerJobs},
	{"package-names", packageNames},
	{"shipped-binaries", shippedBinaries},
	{"script-mode", scriptMode},
	{"line-endings", lineEndings},
	{"compiler-name", compilerName},

	{"config-guess", configGuess},
	{"autotools-timestamps", autotoolsTimestamps},
	{"automake-files", automakeFiles},
	{"automake-strictness", automakeStrictness},
	{"gettext-macros", gettextMacros},
	{"top-builddir", topBuildDir},
	{"cmake-version", cmakeVersion},

	{"go-vcs", goVCS},
	{"go-output", goOutput},
	{"go-vendor", goVendor},
	{"go-module", goModule},
	{"go-sums", goSums},
	{"go-toolchain", goToolchain},
	{"go-directive", goDirective},
	{"go-successor", goSuccessor},
	{"go-upgrade", goUpgrade},
	{"go-syscalls", goSyscalls},
	{"go-arch-files", goArchFiles},
	{"go-portable-tag", goPortableTag},
	{"rust-toolchain", rustToolchain},
	{"cargo-lock", cargoLock},
	{"crate-upgrade", crateUpgrade},

	{"portable-switch", portableSwitch},
	{"x86-flags", x86Flags},
	{"register-names", registerNames},
	{"arch-guard", archGuard},
	{"simde", simde},
	{"simde-guards", simdeGuards},
	{"x86-builtins", x86Builtins},
	{"x86-assembly", x86Assembly},
	{"baseline-isa", baselineISA},
	{"libatomic", libatomic},
	{"code-model", codeModel},
	{"signed-char", signedChar},

	{"musl-headers", muslHeaders},
	{"musl-mallinfo", muslMallinfo},
	{"musl-lfs64", muslLFS64},
	{"gnulib", oldGnulib},
	{"glibc-removals", glibcRemovals},

	{"missing-dependency", missingDependency},
	{"configure-checks", configureChecks},
	{"cmake-package", cmakePackage},
	{"include-path", includePath},

	{"werror", werror},
	{"missing-include", missingInclude},
	{"libc-clash", libcClash},
	{"permissive-c", permissiveC},
	{"common-symbols", commonSymbols},
	{"gnu-inline", gnuInline},
	{"language-standard", languageStandard},
	{"link-libraries", linkLibraries},

	{"named-dependency", namedDependency},
	{"autoreconf", autoreconf},
	{"bash", needsBash},
	{"optional-feature", optionalFeature},
	{"skip-docs", skipDocs},
	{"make-target", makeTarget},
	{"serial-make", serialMake},
	{"old-dialect", oldDialect},
}

// foresight lists the rules that need no failed build.
var foresight = []rule{
	{"config-guess", foreseeConfigGuess},
	{"missing-dependency", foreseeMacros},
	{"go-module", foreseeGoModule},
}

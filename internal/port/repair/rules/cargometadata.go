package rules

import (
	"cmp"
	"go/ast"
	"go/parser"
	"regexp"
	"slices"
	"strings"
)

// cargoMetadata is the part of what `cargo metadata --no-deps` prints that says which crates are needed.
type cargoMetadata struct {
	Packages []cargoPackage
}

type cargoPackage struct {
	Name         string
	Features     map[string][]string
	Dependencies []crateDependency
}

type crateDependency struct {
	Name, Rename, Source, Req, Kind, Target string
	Optional                                bool
	Features                                []string
	UsesDefaultFeatures                     bool `json:"uses_default_features"`
}

// key is the name under which a manifest lists the dependency.
func (c crateDependency) key() string { return cmp.Or(c.Rename, c.Name) }

// enabled returns the features and optional dependencies of a package that the workspace's build may turn on.
func (m cargoMetadata) enabled(p cargoPackage) []string {
	on := []string{"default"}
	for _, other := range m.Packages {
		for _, dependency := range other.Dependencies {
			if dependency.Name != p.Name || dependency.Source != "" {
				continue
			}
			on = addNew(on, dependency.Features...)
			for _, items := range other.Features {
				for _, item := range items {
					if name, feature, found := strings.Cut(item, "/"); found && strings.TrimSuffix(name, "?") == dependency.key() {
						on = addNew(on, feature)
					}
				}
			}
		}
	}
	for i := 0; i < len(on); i++ {
		for _, item := range p.Features[on[i]] {
			name, _, _ := strings.Cut(strings.TrimPrefix(item, "dep:"), "/")
			on = addNew(on, item, name)
		}
	}
	return on
}

// featuresOf returns the features of a dependency that its package asks for.
func featuresOf(dependency crateDependency, enabled []string) []string {
	features := slices.Clone(dependency.Features)
	if dependency.UsesDefaultFeatures {
		features = addNew(features, "default")
	}
	for _, item := range enabled {
		if name, feature, found := strings.Cut(item, "/"); found && strings.TrimSuffix(name, "?") == dependency.key() {
			features = addNew(features, feature)
		}
	}
	return features
}

var (
	cfgPair = regexp.MustCompile(`(\w+)\s*=\s*"([^"]*)"`)
	ourCfg  = strings.Fields(`unix target_family_unix target_os_linux target_env_gnu target_arch_riscv64 target_vendor_unknown
		target_endian_little target_pointer_width_64 target_has_atomic_64 target_has_atomic_32 target_has_atomic_8 target_has_atomic_ptr`)
)

// forOurTarget reports whether a dependency's target, a triple or a cfg expression, covers Linux on riscv64.
func forOurTarget(target string) bool {
	if !strings.HasPrefix(target, "cfg(") {
		return target == "" || strings.HasPrefix(target, "riscv64gc-unknown-linux")
	}
	// With its pairs joined into names, the expression is one of Go.
	expr, err := parser.ParseExpr(cfgPair.ReplaceAllString(target, "${1}_$2"))
	return err != nil || cfgHolds(expr)
}

func cfgHolds(expr ast.Expr) bool {
	call, isCall := expr.(*ast.CallExpr)
	if !isCall {
		name, isName := expr.(*ast.Ident)
		return isName && slices.Contains(ourCfg, name.Name)
	}
	switch operator, _ := call.Fun.(*ast.Ident); operator.String() {
	case "not":
		return !slices.ContainsFunc(call.Args, cfgHolds)
	case "any":
		return slices.ContainsFunc(call.Args, cfgHolds)
	default:
		return !slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return !cfgHolds(arg) })
	}
}

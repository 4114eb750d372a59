package sandbox

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// onByDefault are the extensions beyond rv64gc that some release of QEMU gives its rv64 model.
// Hints are left alone: they are legal everywhere.
var onByDefault = strings.Fields("zba zbb zbc zbs zfa zawrs zicbom zicboz")

var profileExtensions = map[string]string{
	"rva20u64": "",
	"rva22u64": "zba zbb zbs zfhmin zicbom zicboz",
	"rva23u64": "zba zbb zbs zfhmin zicbom zicboz v zicond zfa zca zcb zvbb zvfhmin zawrs zimop zcmop",
}

var (
	isaName         = regexp.MustCompile(`^(rv64[a-z]+|rva2[023]u64)(_[a-z][a-z0-9]*)*$`)
	unknownProperty = regexp.MustCompile(`Property '[^']*\.(\w+)' not found`)
)

// cpuProperties returns the settings that make QEMU's rv64 model match isa, such as rv64gcv_zba.
func cpuProperties(isa string) ([]string, error) {
	isa = strings.ToLower(cmp.Or(isa, "rv64gc"))
	if !isaName.MatchString(isa) {
		return nil, protocol.Errorf(protocol.CauseSandbox, "%q is not an ISA: write it as rv64gc, rv64gcv_zba_zbb or rva22u64", isa)
	}
	parts := strings.Split(isa, "_")
	wanted := slices.Concat(parts[1:], strings.Fields(profileExtensions[parts[0]]))
	if letters, ok := strings.CutPrefix(parts[0], "rv64"); ok {
		if strings.Contains(letters, "v") {
			wanted = append(wanted, "v")
		}
		if strings.Contains(letters, "b") {
			wanted = append(wanted, "zba", "zbb", "zbs")
		}
	}
	var properties []string
	for _, extension := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(onByDefault, wanted)))) {
		if slices.Contains(wanted, extension) {
			properties = append(properties, extension+"=true")
		} else {
			properties = append(properties, extension+"=false")
		}
	}
	if slices.Contains(wanted, "v") {
		// Without it, older releases print a notice at every start.
		properties = append(properties, "vext_spec=v1.0")
	}
	return properties, nil
}

// useISA restricts the emulator to isa. QEMU refuses a property that it does not know, and has no
// such instructions either, so those are dropped one by one.
func (c *container) useISA(ctx context.Context, isa string) error {
	if model, ok := c.pool.cpuModels.Load(isa); ok {
		c.cpu = model.(string)
		return nil
	}
	properties, err := cpuProperties(isa)
	if err != nil {
		return err
	}
	for {
		err := c.useCPU(ctx, strings.Join(append([]string{"rv64"}, properties...), ","))
		if err == nil {
			c.pool.cpuModels.Store(isa, c.cpu)
			return nil
		}
		match := unknownProperty.FindStringSubmatch(err.Error())
		if match == nil {
			return err
		}
		index := slices.IndexFunc(properties, func(property string) bool { return strings.HasPrefix(property, match[1]+"=") })
		if index < 0 {
			return err
		}
		if old := "Z" + properties[index][1:]; strings.HasPrefix(properties[index], "zfh") {
			// Before release 8.1 these began with a capital.
			properties[index] = old
			continue
		}
		properties = slices.Delete(properties, index, index+1)
	}
}

// useCPU makes later commands run on an emulated CPU model, if QEMU accepts it.
func (c *container) useCPU(ctx context.Context, model string) error {
	if _, err := c.script(ctx, "exec uname -m", map[string]string{"QEMU_CPU": model}); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return protocol.Errorf(protocol.CauseSandbox, "the emulator refuses the CPU model %q: %w", model, err)
	}
	c.cpu = model
	return nil
}

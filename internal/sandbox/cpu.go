package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/isa"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/protocol"
)

// onByDefault are the extensions beyond rv64gc that some release of QEMU gives its rv64 model.
// Hints are left alone: they are legal everywhere.
var onByDefault = strings.Fields("zba zbb zbc zbs zfa zawrs zicbom zicboz")

var unknownProperty = regexp.MustCompile(`Property '[^']*\.(\w+)' not found`)

// cpuProperties returns the settings that make QEMU's rv64 model match an ISA, such as rv64gcv_zba.
func cpuProperties(name string) ([]string, error) {
	wanted, err := isa.Parse(cmp.Or(name, isa.Default))
	if err != nil {
		return nil, engine.Classify(err)
	}
	// The model has the other single-letter extensions already.
	wanted = slices.DeleteFunc(wanted, func(extension string) bool { return len(extension) == 1 && extension != "v" })
	var properties []string
	for _, extension := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(onByDefault, wanted)))) {
		properties = append(properties, fmt.Sprintf("%s=%t", extension, slices.Contains(wanted, extension)))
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
		if match == nil && cmp.Or(isa, "rv64gc") != "rv64gc" {
			return c.blameRequest(ctx, err)
		} else if match == nil {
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

// blameRequest makes the refusal of a CPU model the request's fault, if the box works without that model.
func (c *container) blameRequest(ctx context.Context, refusal error) error {
	if refusal == nil {
		return nil
	}
	if _, err := c.script(ctx, "exec uname -m", nil); err != nil {
		return refusal
	}
	return protocol.Errorf(protocol.CauseBadRequest, "check --emulate-cpu and --isa: %w", refusal)
}

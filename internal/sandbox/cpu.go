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

// cpuModel is a model that the host's QEMU accepts, and the wanted extensions that it had to leave out.
type cpuModel struct {
	name  string
	lacks []string
}

// useISA restricts the emulator to isa.
func (c *container) useISA(ctx context.Context, isa string) error {
	if known, ok := c.pool.cpuModels.Load(isa); ok {
		c.cpu, c.cpuLacks = known.(cpuModel).name, known.(cpuModel).lacks
		return nil
	}
	properties, err := cpuProperties(isa)
	if err != nil {
		return err
	}
	c.cpuLacks, err = c.fitCPU(ctx, append([]string{"rv64"}, properties...), func(string) bool { return true })
	if err == nil {
		c.pool.cpuModels.Store(isa, cpuModel{c.cpu, c.cpuLacks})
	} else if cmp.Or(isa, "rv64gc") != "rv64gc" {
		return c.blameRequest(ctx, err)
	}
	return err
}

// useRequestedCPU takes the model of Spec.CPU, which may turn off extensions that this QEMU never had.
func (c *container) useRequestedCPU(ctx context.Context) error {
	ratified, _ := isa.Parse("rva23u64") // it is a known profile
	lacks, err := c.fitCPU(ctx, strings.Split(c.spec.CPU, ","), func(name string) bool { return slices.Contains(ratified, name) })
	if err == nil && len(lacks) > 0 {
		err = fmt.Errorf("this node's QEMU is too old for %s: leave that out, or use QEMU %s or later", strings.Join(lacks, ", "), QEMUForRVA23)
	}
	return c.blameRequest(ctx, err)
}

// QEMUForRVA23 is the first release with all the extensions of rva23u64.
const QEMUForRVA23 = "9.1"

// fitCPU uses a model, given as its name and properties. QEMU refuses a property that it does not know,
// and has no such instructions either, so those that may go are dropped one by one. It returns the
// dropped ones that were to be on.
func (c *container) fitCPU(ctx context.Context, model []string, mayGo func(extension string) bool) (lacks []string, err error) {
	for {
		if err = c.useCPU(ctx, strings.Join(model, ",")); err == nil {
			return lacks, nil
		}
		match := unknownProperty.FindStringSubmatch(err.Error())
		if match == nil {
			return nil, err
		}
		index := slices.IndexFunc(model, func(property string) bool { return strings.HasPrefix(property, match[1]+"=") })
		if index < 0 || !mayGo(strings.ToLower(match[1])) {
			return nil, err
		}
		if strings.HasPrefix(model[index], "zfh") {
			// Before release 8.1 these began with a capital.
			model[index] = "Z" + model[index][1:]
			continue
		}
		if _, value, _ := strings.Cut(model[index], "="); value != "false" && value != "off" {
			lacks = append(lacks, strings.ToLower(match[1]))
		}
		model = slices.Delete(model, index, index+1)
	}
}

// Unemulated returns the extensions of a bare box's ISA that the node's QEMU is too old for.
func Unemulated(box Box) []string {
	if c, ok := box.(*container); ok {
		return c.cpuLacks
	}
	return nil
}

// startEmulator names a shell by its path, since BusyBox may run uname within its own process.
const startEmulator = `exec /bin/sh -c 'exec uname -m'`

// useCPU makes later commands run on an emulated CPU model, if QEMU accepts it.
func (c *container) useCPU(ctx context.Context, model string) error {
	if _, err := c.script(ctx, startEmulator, map[string]string{"QEMU_CPU": model}); err != nil {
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
	if _, err := c.script(ctx, startEmulator, nil); err != nil {
		return refusal
	}
	return protocol.Errorf(protocol.CauseBadRequest, "check --emulate-cpu and --isa: %w", refusal)
}

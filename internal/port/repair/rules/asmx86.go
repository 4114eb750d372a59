package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// bareInstructions need no operands. ARM's barriers are here for the branches that arch-guard copies.
var bareInstructions = map[string]string{
	"nop": compilerBarrier, "pause": compilerBarrier, "yield": compilerBarrier, "emms": compilerBarrier, "fwait": compilerBarrier,
	"mfence": fullFence, "lfence": fullFence, "sfence": fullFence, "dmb": fullFence, "dsb": fullFence,
	"prefetcht0": compilerBarrier, "prefetcht1": compilerBarrier, "prefetcht2": compilerBarrier,
	"prefetchnta": compilerBarrier, "prefetchw": compilerBarrier,
	"ud2": "__builtin_trap()",
	// Unlike ebreak, this lets the program go on after its handler returns.
	"int3": "raise(SIGTRAP)",
}

var (
	sizedMnemonic = regexp.MustCompile(`^(mov|xchg|xadd|cmpxchg|add|sub|and|or|xor|inc|dec|shl|sal|shr|rol|ror|bswap|bsf|bsr|popcnt|push|pop)([bwlq]?)$`)
	operators     = map[string]string{"add": "+", "sub": "-", "and": "&", "or": "|", "xor": "^"}
)

func (t *asmTranslator) translate(mnemonic string, operands []string) {
	if code, known := bareInstructions[mnemonic]; known {
		t.atomic, t.needsSignal = t.atomic || code == fullFence, t.needsSignal || mnemonic == "int3"
		t.emit("%s", code)
		return
	}
	var places []place
	sized, isSet := sizedMnemonic.FindStringSubmatch(mnemonic), strings.HasPrefix(mnemonic, "set")
	isX87 := slices.Contains([]string{"fnstcw", "fstcw", "fldcw"}, mnemonic)
	if sized == nil && !isSet && !isX87 {
		t.readCPU(mnemonic)
		return
	}
	for _, operand := range operands {
		places = append(places, t.place(operand))
	}
	switch {
	case t.err != nil:
	case isSet && len(places) == 1:
		t.write(places[0], width{bytes: 1}, t.condition(mnemonic[len("set"):]))
	case isX87 && len(places) == 1:
		// The x87 control word has no effect on float and double on x86-64 either.
		if t.x87 = true; mnemonic == "fldcw" {
			t.emit("(void)%s", places[0].value)
		} else {
			t.write(places[0], width{bytes: 2}, "0x37f")
		}
	case sized != nil && len(places) == 1:
		t.unary(sized[1], t.widthOf(sized[2], places), places[0])
	case sized != nil && len(places) == 2:
		t.binary(sized[1], t.widthOf(sized[2], places), places[0], places[1])
	default:
		t.fail("has no known riscv64 form")
	}
}

func (t *asmTranslator) readCPU(mnemonic string) {
	switch mnemonic {
	case "rdtsc", "rdtscp":
		t.emit(`__asm__ __volatile__("rdtime %%0" : "=r"(%s))`, t.declare("ax_"))
		t.set("dx_", "ax_ >> 32")
		t.set("ax_", "ax_ & 0xffffffff")
		if mnemonic == "rdtscp" {
			t.set("cx_", "0")
		}
	case "cpuid":
		if !slices.ContainsFunc(t.statement.operands, func(o asmOperand) bool { return o.output }) {
			t.emit("%s", fullFence) // with no outputs, it is used as a barrier
		}
		answers := t.features().cpuid("(unsigned)" + t.declare("ax_"))
		for _, i := range []int{1, 2, 3, 0} {
			t.set("abcd"[i:i+1]+"x_", answers[i])
		}
	case "xgetbv":
		t.set("ax_", t.features().xcr0())
		t.set("dx_", "0")
	default:
		t.fail("has no known riscv64 form")
	}
}

func (t *asmTranslator) unary(operation string, w width, p place) {
	one := place{value: "1UL", constant: true}
	switch operation {
	case "inc":
		t.binary("add", w, one, p)
	case "dec":
		t.binary("sub", w, one, p)
	case "bswap":
		t.write(p, w, fmt.Sprintf("__builtin_bswap64(%s) >> (64 - %s)", t.read(p, w), w.bits()))
	case "push":
		t.pushed = append(t.pushed, fmt.Sprintf("saved%d_", len(t.pushed)))
		t.set(t.pushed[len(t.pushed)-1], t.read(p, w))
	case "pop":
		if len(t.pushed) == 0 {
			t.fail("reads the x86 stack")
			return
		}
		t.write(p, w, t.pushed[len(t.pushed)-1])
		t.pushed = t.pushed[:len(t.pushed)-1]
	default:
		t.fail("has no known riscv64 form")
	}
}

// binary translates "operation from, to".
func (t *asmTranslator) binary(operation string, w width, from, to place) {
	if operation == "xchg" && from.memory {
		from, to = to, from
	}
	if operation == "xor" && from == to {
		t.written[to.value] = true
	}
	if operation != "mov" && operation != "xchg" {
		t.conditions = nil
	}
	switch value := t.read(from, w); {
	case operation == "mov":
		t.write(to, w, value)
	case to.memory && from.memory:
		t.fail("has two operands in memory")
	case to.memory:
		t.atomically(operation, w, from, to, "("+w.cType()+")"+from.value)
	case operation == "xchg":
		t.set("old_", value)
		t.write(from, w, t.read(to, w))
		t.write(to, w, "old_")
	case operators[operation] != "":
		t.write(to, w, t.read(to, w)+" "+operators[operation]+" "+value)
	case operation == "popcnt":
		t.write(to, w, "__builtin_popcountl("+value+")")
	case operation == "bsf":
		t.write(to, w, fmt.Sprintf("%s ? (unsigned long)__builtin_ctzl(%[1]s) : %s", value, t.declare(to.value)))
	case operation == "bsr":
		t.write(to, w, fmt.Sprintf("%s ? 63UL - __builtin_clzl(%[1]s) : %s", value, t.declare(to.value)))
	default:
		t.shift(operation, w, value, to)
	}
}

func (t *asmTranslator) shift(operation string, w width, count string, to place) {
	value := t.read(to, w)
	switch operation {
	case "shl", "sal", "shr":
		operator := map[bool]string{false: "<<", true: ">>"}[operation == "shr"]
		t.write(to, w, fmt.Sprintf("%s %s (%s & (%s == 64 ? 63 : 31))", value, operator, count, w.bits()))
	case "rol":
		t.write(to, w, fmt.Sprintf("%s << %s %% %s | %[1]s >> -%[2]s %% %[3]s", value, count, w.bits()))
	case "ror":
		t.write(to, w, fmt.Sprintf("%s >> %s %% %s | %[1]s << -%[2]s %% %[3]s", value, count, w.bits()))
	default:
		t.fail("has no known riscv64 form")
	}
}

// atomically translates an instruction that changes memory. Like x86's lock prefix, each builtin is a full barrier.
func (t *asmTranslator) atomically(operation string, w width, from, to place, value string) {
	t.atomic = true
	switch pointer := w.pointer(to); {
	case operation == "xchg":
		t.write(from, w, fmt.Sprintf("(unsigned long)__atomic_exchange_n(%s, %s, __ATOMIC_SEQ_CST)", pointer, value))
	case operation == "xadd":
		t.write(from, w, fmt.Sprintf("(unsigned long)__sync_fetch_and_add(%s, %s)", pointer, value))
	case operation == "cmpxchg":
		expected := place{value: "ax_"}
		t.set("old_", t.read(expected, w))
		t.write(expected, w, fmt.Sprintf("(unsigned long)__sync_val_compare_and_swap(%s, (%s)old_, %s)", pointer, w.cType(), value))
		t.set("result_", "old_ ^ "+t.read(expected, w))
		t.conditions = map[string]string{"e": "result_ == 0", "ne": "result_ != 0"}
	case operators[operation] != "":
		t.set("result_", w.truncate(fmt.Sprintf("(unsigned long)__sync_%s_and_fetch(%s, %s)", operation, pointer, value)))
		sign := "result_ >> (" + w.bits() + " - 1)"
		t.conditions = map[string]string{"e": "result_ == 0", "ne": "result_ != 0", "s": sign + " != 0", "ns": sign + " == 0"}
	default:
		t.fail("has no known riscv64 form")
	}
}

package web

import (
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

// side is one machine's part in a difference from the twin.
type side struct {
	Machine, Outcome string
	Lines            []diffLine
}

// sidesOf marks the lines of output in which the two machines differ.
func sidesOf(difference protocol.Difference) []side {
	linesOf := func(behaviour protocol.Behaviour) []string {
		if behaviour.Output == "" {
			return nil
		}
		return strings.Split(strings.TrimSuffix(plain.Text(behaviour.Output), "\n"), "\n")
	}
	one := func(machine, class string, own, other protocol.Behaviour) side {
		shown, others := side{Machine: machine, Outcome: own.Outcome}, linesOf(other)
		for i, text := range linesOf(own) {
			line := diffLine{Text: text}
			if difference.Kind == protocol.DifferenceOutput && (i >= len(others) || others[i] != text) {
				line.Class = class
			}
			shown.Lines = append(shown.Lines, line)
		}
		return shown
	}
	return []side{one("riscv64", "removed", difference.RISCV64, difference.AMD64), one("amd64", "added", difference.AMD64, difference.RISCV64)}
}

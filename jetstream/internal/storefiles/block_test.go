package storefiles

import (
	"bytes"
	"fmt"
	"testing"
)

const testKey = "KV_portyard-test-1"

// message is written here from the format's description, apart from the code that reads it.
func message(sequence uint64, header string) []byte {
	subject, body := fmt.Sprint("$KV.portyard-test.key", sequence), fmt.Sprintf(`{"n":%d}`, sequence)
	length := uint32(emptyBytes + len(subject) + len(body))
	if header != "" {
		length = (length + 4 + uint32(len(header))) | hasHeader
	}
	data := order.AppendUint64(order.AppendUint64(order.AppendUint32(nil, length), sequence), 1e18)
	sum := checksumOf(testKey, append(bytes.Clone(data[4:]), subject+header+body...))
	data = append(order.AppendUint16(data, uint16(len(subject))), subject...)
	if header != "" {
		data = append(order.AppendUint32(data, uint32(len(header))), header...)
	}
	return append(append(data, body...), sum...)
}

func testBlock() []byte {
	return bytes.Join([][]byte{message(1, ""), message(2, "NATS/1.0\r\nA: 1\r\n\r\n"), message(3, "")}, nil)
}

func TestEveryFlippedBitIsMended(t *testing.T) {
	block := testBlock()
	for bit := range 8 * len(block) {
		flipped := bytes.Clone(block)
		flipped[bit/8] ^= 1 << (bit % 8)
		if saved := salvageBlock(newChecksum(testKey), flipped); saved.mended != 1 || !bytes.Equal(saved.sound, block) {
			t.Fatalf("byte %d, bit %d: %d mended, %q lost, torn %t", bit/8, bit%8, saved.mended, saved.lost, saved.torn)
		}
	}
}

func TestWorseDamageCostsOneMessage(t *testing.T) {
	block := testBlock()
	copy(block[len(message(1, ""))-12:], "XX")
	saved := salvageBlock(newChecksum(testKey), bytes.Clone(block))
	if want := block[len(message(1, "")):]; !bytes.Equal(saved.sound, want) || fmt.Sprint(saved.lost) != "[test.key1]" {
		t.Errorf("kept %d bytes of %d, and lost %q", len(saved.sound), len(want), saved.lost)
	}
}

func FuzzSalvageBlock(f *testing.F) {
	f.Add(testBlock())
	f.Add(testBlock()[:100])
	f.Fuzz(func(t *testing.T, data []byte) {
		saved := salvageBlock(newChecksum(testKey), data)
		if again := salvageBlock(newChecksum(testKey), saved.sound); again.changed() {
			t.Errorf("a salvaged block is still damaged: %+v", again)
		}
	})
}

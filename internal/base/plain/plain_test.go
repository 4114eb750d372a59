package plain

import "testing"

func TestForms(t *testing.T) {
	for _, test := range [][2]string{
		{Text("\x1b[31mred\x1b[0m\r\n\x1b]0;title\x07\tnext\u202e\x9b"), "red\n\tnext\ufffd"},
		{Line(" a\n\tb\x00 "), "a b"},
		{Cut("ééé", 2), "éé..."},
		{Cut("ééé", 3), "ééé"},
		{Tail("aéb", 2), "éb"},
		{Seconds(0.44), "0.4s"},
		{Seconds(59.7), "1m00s"},
		{Seconds(7530), "2h05m"},
		{Count(1, "job") + ", " + Count(2, "entry") + ", " + Count(0, "patch"), "1 job, 2 entries, 0 patches"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}

func TestDecodeText(t *testing.T) {
	for saved, want := range map[string]string{
		"\ufeffa\r\nb\r":              "a\nb\n",
		"\xff\xfea\x00\r\x00\n\x00":   "a\n",
		"Latin-1 stays: \xe9":         "Latin-1 stays: \xe9",
		"\ufeffjoined\n\ufefffiles\n": "joined\nfiles\n",
	} {
		if got := DecodeText([]byte(saved)); got != want {
			t.Errorf("%q: got %q, want %q", saved, got, want)
		}
	}
}

func TestSizesKeepTheirUnits(t *testing.T) {
	for text, want := range map[string][2]uint64{
		"8g": {8e9, 8 << 30}, "8GB": {8e9, 8 << 30}, "8GiB": {8 << 30, 8 << 30}, "1.5 gi": {3 << 29, 3 << 29}, "20000000b": {2e7, 2e7},
	} {
		decimal, _ := ParseSize(text)
		binary, _ := ParseBinarySize(text)
		if got := [2]uint64{decimal, binary}; got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestCuttingBytesSplitsNoCharacter(t *testing.T) {
	if head, tail := CutBytes("aéb", 2, "..."), TailBytes("aéb", 2); head != "a..." || tail != "b" {
		t.Errorf("got %q and %q, want a... and b", head, tail)
	}
}

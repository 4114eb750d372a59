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

package loopback

import "testing"

func TestIs(t *testing.T) {
	for address, want := range map[string]bool{
		"localhost": true, "localhost:80": true, "127.0.0.1": true, "127.8.0.1:4222": true, "::1": true, "[::1]": true, "[::1]:80": true,
		"::ffff:127.0.0.1": true,
		"":                 false, ":80": false, "0.0.0.0:80": false, "[::]:80": false, "localhost.example": false, "127.0.0.1.example:80": false,
	} {
		if got := Is(address); got != want {
			t.Errorf("Is(%q) = %t, want %t", address, got, want)
		}
	}
}

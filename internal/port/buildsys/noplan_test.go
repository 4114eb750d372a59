package buildsys_test

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/testing/testbed"
)

func TestATreeWithNoPlanIsToldWhatItHolds(t *testing.T) {
	_, err := buildsys.Plan(testbed.Tree(t, map[string]string{"README": "", "notes.md": "", "project.unknown": ""}), "demo")
	if err == nil || !strings.Contains(err.Error(), "but saw project.unknown:") {
		t.Errorf("%v does not name just the file that may build it", err)
	}
}

package released

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// requests are made in this order, on the release's home. Replies must have the release's fields, with any values.
var requests = []string{
	"version", "list check list.json", "status first", "status second", "diff", "history hello --log 1",
	"patches first hello", "fetch first --package", "cache list", "cache export atesor/", "cache import atesor",
	"GET /runs", "GET /runs/first", "GET /runs/second/diff", "GET /packages/hello",
	`NATS run "first"`, "NATS runs {}", `NATS job "first.0"`, `NATS changes {"run": "first"}`, `NATS digest "first"`,
	`NATS history "hello"`, `NATS plan-retry {"run": "first"}`,
	"run list.json --force --package", "retry", "nodes", "GET /nodes", "GET /stats",
	"schedule add manual --cron @yearly --list list.json --force", "schedule run manual", "schedule list",
	"schedule remove manual",
	"POST /nodes/builder/drain", "POST /runs/first/retry", "POST /runs/first/cancel", "POST /nodes/builder/resume",
	"node drain builder", "run list.json --force --detach", "cancel latest",
	"node add other", "node remove other", "backup again", "restore again --home restored", "prune",
}

func TestRepliesKeepTheirFields(t *testing.T) {
	f := releasedFleet(t)
	f.unpackHome()
	f.start()
	f.startNode()
	for _, request := range requests {
		t.Run(fileName(request), func(t *testing.T) {
			line := request
			if slices.Contains([]string{"run", "retry"}, strings.Fields(request)[0]) {
				line += " --server tls://" + f.server + " --credentials home/credentials/operator.json"
			}
			wantFields(t, request, f.ask(t, line))
		})
	}
	t.Run("board-check", func(t *testing.T) {
		// The dashboard is no SSH server, so the first checks fail.
		f.write("ssh_config", nil)
		wantFields(t, "board check", f.ask(t, "board check porter@"+f.dashboard+" --ssh-config ssh_config"))
	})
}

func TestRepliesAboutThisMachineKeepTheirFields(t *testing.T) {
	if testing.Short() {
		t.Skip("needs containers")
	}
	f := newFleet(t)
	for _, request := range []string{"setup", "doctor"} {
		wantFields(t, request, f.ask(t, request))
	}
}

func wantFields(t *testing.T, request string, reply []byte) {
	t.Helper()
	fields := map[string]bool{}
	addFields(fields, "", parse(t, reply))
	wantLines(t, "fields/"+fileName(request)+".txt", fields)
}

// wantLines reports the lines of a golden file that today lacks.
func wantLines(t *testing.T, name string, today map[string]bool) {
	t.Helper()
	released := golden(t, name, func() []byte { return []byte(strings.Join(slices.Sorted(maps.Keys(today)), "\n") + "\n") })
	for line := range strings.Lines(string(released)) {
		if line = strings.TrimSpace(line); !today[line] {
			t.Errorf("%s: the release had %q, which is gone", name, line)
		}
	}
}

// addFields adds the path and type of each value, as in ".results[].name string".
func addFields(fields map[string]bool, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			addFields(fields, path+"."+key, inner)
		}
		fields[path+"{}"] = true
	case []any:
		for _, inner := range value {
			addFields(fields, path+"[]", inner)
		}
		fields[path+"[]"] = true
	case string:
		fields[path+" string"] = true
	case float64:
		fields[path+" number"] = true
	case bool:
		fields[path+" boolean"] = true
	}
}

var flagRow = regexp.MustCompile("^\\| `(?:(-\\w), )?(--[\\w-]+)( ?).*?(?:`(PORTYARD_\\w+)`)? \\|$")

func TestCommandsKeepTheirFlagsAndVariables(t *testing.T) {
	names, command := map[string]bool{}, "every command"
	for line := range strings.SplitSeq(string(newFleet(t).run(t, binary, "reference")), "\n") {
		if heading, found := strings.CutPrefix(line, "## "); found {
			command, names[heading] = heading, true
		} else if row := flagRow.FindStringSubmatch(line); row != nil {
			flag := command + " " + row[2]
			if row[3] != "" {
				flag += " VALUE"
			}
			names[flag] = true
			for _, alias := range []string{row[1], row[4]} {
				if alias != "" {
					names[flag+" or "+alias] = true
				}
			}
		}
	}
	wantLines(t, "commands.txt", names)
}

package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/local"
	"github.com/portyard/portyard/protocol"
)

const defaultMaxAge = 7 * day

func newScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "schedule", Short: "Run lists at set times", Example: `  portyard schedule add nightly --cron "0 2 * * *" --list smoke`}
	cmd.AddCommand(newScheduleAddCommand(),
		&cobra.Command{
			Use: "list", Short: "List the schedules, with their last and next runs", Example: "  portyard schedule list",
			Args: cobra.NoArgs, RunE: withClient(listSchedules),
		},
		&cobra.Command{
			Use: "remove NAME", Short: "Remove a schedule, and keep its runs", Example: "  portyard schedule remove nightly",
			Args: cobra.ExactArgs(1), RunE: withClient(removeSchedule),
		},
		newScheduleRunCommand())
	return cmd
}

// scheduleFlags are the flags of run, and what a schedule adds to them.
type scheduleFlags struct {
	run                        *runFlags
	cron, zone, list           string
	deadline                   deadlineText
	maxAge                     age
	qemuTimeout, nativeTimeout seconds
	bisectBudget               seconds
	replace                    bool
	publish                    publishFlags
}

// deadlineText replaces run's --deadline: a schedule keeps the text, and works out the moment for each run.
type deadlineText string

func (d *deadlineText) String() string        { return string(*d) }
func (d *deadlineText) Type() string          { return "time" }
func (d *deadlineText) Set(text string) error { *d = deadlineText(text); return nil }

func newScheduleAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME --cron TIMES --list LIST",
		Short: "Have the coordinator run a list at set times",
		Long: "Have the coordinator run a list at set times, with any flag of run. It reads the list afresh each time,\n" +
			"so a path must be one on its host.",
		Example: `  portyard schedule add nightly --cron "0 2 * * *" --list smoke
  portyard schedule add boards --cron "30 1 * * 1-5" --timezone Europe/Berlin --list /srv/lists/all.json \
      --target qemu,native --boards-after-qemu --native-timeout 4h --deadline 07:00 --refresh-image`,
		Args: cobra.ExactArgs(1),
	}
	f := &scheduleFlags{run: addRunFlags(cmd), maxAge: age(defaultMaxAge), bisectBudget: seconds(time.Hour / time.Second)}
	flags := cmd.Flags()
	flags.StringVar(&f.cron, "cron", "", "`times`: minute, hour, day, month and weekday, or @daily")
	flags.StringVar(&f.zone, "timezone", "UTC", "`zone` of --cron and --deadline, such as Asia/Shanghai")
	flags.StringVar(&f.list, "list", "", "`list`: a bundled name, or a path on the coordinator's host")
	flags.Var(&f.maxAge, "max-age", "how long a failure is carried forward unbuilt while nothing changes; 0 always builds")
	flags.Var(&f.bisectBudget, "bisect-budget", "how long to bisect new failures before the summary is posted; 0 never bisects")
	flags.Var(&f.qemuTimeout, "qemu-timeout", "time limit of one job on QEMU")
	flags.Var(&f.nativeTimeout, "native-timeout", "time limit of one job on a board")
	flags.BoolVar(&f.replace, "replace", false, "replace a schedule of the same name")
	f.publish.addTo(flags, "publish-to", "publish each run's passes to this `folder` on the coordinator's host")
	deadline := flags.Lookup("deadline")
	deadline.Value, deadline.Usage = &f.deadline, "stop the jobs that have not ended by then: a length such as 6h, or a time of day such as 07:00"
	commandLineOnly(flags, "cron", "list", "replace", "deadline")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		schedule, err := f.schedule(args[0])
		if err != nil {
			return err
		}
		return useClient(cmd, func(client *coordinator.Client) error {
			added, err := client.AddSchedule(cmd.Context(), schedule, f.replace)
			if err != nil {
				return err
			}
			say(cmd, "Schedule %s first fires at %s, provided that `portyard coordinator` runs.", added.Name, nextInZone(added))
			return printIfJSON(cmd, added)
		})
	}
	return cmd
}

func (f *scheduleFlags) schedule(name string) (protocol.Schedule, error) {
	if f.cron == "" || f.list == "" {
		return protocol.Schedule{}, usage.Errorf(`a schedule needs --cron and --list, as in --cron "0 2 * * *" --list smoke`)
	}
	settings, err := f.run.settings()
	if err != nil {
		return protocol.Schedule{}, err
	}
	settings.BisectSeconds = int(f.bisectBudget)
	settings.MaxAgeSeconds = int(time.Duration(f.maxAge) / time.Second)
	if f.qemuTimeout+f.nativeTimeout > 0 {
		settings.TargetTimeouts = map[protocol.Target]int{protocol.TargetQEMU: int(f.qemuTimeout), protocol.TargetNative: int(f.nativeTimeout)}
	}
	schedule := protocol.Schedule{
		Name: name, Cron: f.cron, TimeZone: f.zone, List: f.list, Deadline: string(f.deadline), Settings: settings,
		Only: f.run.filter.Only, Groups: f.run.filter.Groups, Tags: f.run.filter.Tags, Langs: f.run.filter.Langs,
	}
	if schedule.Publish, err = f.publish.settings(); err != nil {
		return schedule, err
	}
	// The coordinator has a working folder of its own.
	if _, err := os.Stat(f.list); err == nil {
		if schedule.List, err = filepath.Abs(f.list); err != nil {
			return schedule, err
		}
	}
	return schedule, usage.Mark(coordinator.CheckSchedule(schedule))
}

func nextInZone(schedule protocol.Schedule) string {
	next := schedule.Next
	if zone, err := time.LoadLocation(schedule.TimeZone); err == nil {
		next = next.In(zone)
	}
	return next.Format("2006-01-02 15:04 MST")
}

func listSchedules(cmd *cobra.Command, client *coordinator.Client, _ []string) error {
	schedules, err := client.Schedules(cmd.Context())
	if err != nil {
		return err
	}
	var rows [][]string
	for _, s := range schedules {
		rows = append(rows, []string{s.Name, strings.TrimSpace(s.Cron), s.List, nextInZone(s), cmp.Or(s.LastRun, "-"), s.Problem})
	}
	header := []string{"NAME", "CRON", "LIST", "NEXT", "LAST RUN", "NOTE"}
	return printList(cmd, map[string]any{"schedules": schedules}, header, rows,
		"There are no schedules. `portyard schedule add` makes one.")
}

func removeSchedule(cmd *cobra.Command, client *coordinator.Client, args []string) error {
	if err := client.RemoveSchedule(cmd.Context(), args[0]); err != nil {
		return err
	}
	say(cmd, "Removed schedule %s. A run that it has started goes on.", args[0])
	return printIfJSON(cmd, map[string]any{"name": args[0], "removed": true})
}

func newScheduleRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run NAME", Short: "Start an extra run of a schedule now, and wait for it", Example: "  portyard schedule run nightly",
		Args: cobra.ExactArgs(1),
	}
	wait := addWaitFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return wait.withFleet(cmd, nil, func(fleet *local.Fleet) (protocol.Run, error) {
			return fleet.Client.FireSchedule(cmd.Context(), args[0])
		})
	}
	return cmd
}

package awake

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestATimerCountsOnlyWhileItRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, expired := time.Now(), make(chan struct{})
		timer := AfterFunc(time.Minute, func() { close(expired) })
		time.Sleep(10 * time.Second)
		timer.Pause()
		time.Sleep(time.Hour)
		timer.Resume()
		<-expired
		if got := time.Since(start); got != time.Hour+time.Minute {
			t.Errorf("expired after %s", got)
		}
	})
}

func TestAStoppedProcessKeepsItsTime(t *testing.T) {
	const stop = 3 * longestTick
	if os.Getenv("AWAKE_CHILD") != "" {
		start, timer := time.Now(), AfterFunc(time.Hour, func() {})
		fmt.Println("started")
		_, _ = fmt.Scanln()
		fmt.Println(int64(time.Since(start) - (time.Hour - timer.Left())))
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "AWAKE_CHILD=1")
	in, _ := child.StdinPipe()
	out, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = child.Wait() }()
	lines := bufio.NewReader(out)
	_, _ = lines.ReadString('\n')
	_ = child.Process.Signal(syscall.SIGSTOP)
	time.Sleep(stop)
	_ = child.Process.Signal(syscall.SIGCONT)
	_ = in.Close()
	var leftOut time.Duration
	if _, err := fmt.Fscan(lines, &leftOut); err != nil || leftOut < longestTick {
		t.Errorf("of a stop of %s, the timer left out %s (%v)", stop, leftOut, err)
	}
}

package coordinator_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// This starts a coordinator of its own, and submits a run. To reach a fleet instead, read an operator's file with
// jetstream.ReadJoinFile, and pass its DialConfig to jetstream.Dial.
func ExampleConnect() {
	must := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "portyard-example-")
	must(err)
	defer os.RemoveAll(dir)
	server, err := jetstream.StartServer(ctx, jetstream.ServerConfig{Dir: dir + "/store"})
	must(err)
	defer server.Close()
	conn, err := server.Connect(ctx, "")
	must(err)
	defer conn.Close()
	cache := coordinator.WithSourceCache(dir + "/sources")
	core, err := coordinator.Start(ctx, coordinator.Config{Conn: conn, Sources: coordinator.Sources(cache)})
	must(err)
	defer core.Close()

	project := dir + "/hello"
	must(os.Mkdir(project, 0o755))
	must(os.WriteFile(project+"/Makefile", []byte("all:\n"), 0o644))
	client := coordinator.Connect(conn, cache, coordinator.WithMaxSourceBytes(1<<20))
	run, err := client.Submit(ctx, protocol.Submission{Packages: []protocol.Package{{Name: "hello", URL: project}}})
	must(err)
	jobs, err := client.Jobs(ctx, run.ID)
	must(err)
	fmt.Println(run.State, jobs[0].Name, jobs[0].Platform, jobs[0].Target)
	// Output: running hello debian qemu
}

// Go, behind the command line of main.cc. Each family of workloads is a file that
// fills in `workloads` from its init function.
package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
)

var workloads = map[string]func() figures{}

func main() {
	if len(os.Args) < 2 {
		for _, name := range slices.Sorted(maps.Keys(workloads)) {
			fmt.Println(name)
		}
		return
	}
	run, found := workloads[os.Args[1]]
	if !found {
		fmt.Fprintf(os.Stderr, "No workload is called %s.\n", os.Args[1])
		os.Exit(1)
	}
	// Trades memory for time, as a tuned service does.
	debug.SetGCPercent(400)
	require(json.NewEncoder(os.Stdout).Encode(run()) == nil, "the figures could be written")
}

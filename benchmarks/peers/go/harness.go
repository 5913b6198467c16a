// What the families share: the meter, and the value of drivers/text.h.

package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

type figures map[string]float64

const textSize = 40

func newText() string {
	return strings.Clone("xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx")
}

// A workload that went wrong must not yield a figure.
func require(condition bool, expectation string) {
	if !condition {
		fmt.Fprintf(os.Stderr, "The workload expected that %s.\n", expectation)
		os.Exit(1)
	}
}

func cpuNanoseconds() int64 {
	var usage syscall.Rusage
	require(syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil, "CPU time could be read")
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// Calls body, and gives its wall time and the CPU time of all threads, for one operation.
func measure(operations int64, body func()) figures {
	wallBefore, cpuBefore := time.Now(), cpuNanoseconds()
	body()
	cpu, wall := cpuNanoseconds()-cpuBefore, time.Since(wallBefore)
	return figures{
		"wall": float64(wall) / float64(operations),
		"cpu":  float64(cpu) / float64(operations),
	}
}

// The counterpart of drivers/in_flight.h. Go has no futures, so this is a timer and a
// callback by hand, as for Asio. A goroutine for each request would only add to that.

package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

func init() {
	number := func(size, threads int) func() figures {
		return func() figures { return inFlight(size, threads, numberJob, false) }
	}
	workloads["memory/1M_in_flight"] = memoryOfRequest
	workloads["main_job/1_in_flight"] = number(1, 1)
	workloads["main_job/10k_in_flight"] = number(10_000, 1)
	workloads["main_job/1M_in_flight"] = number(1_000_000, 1)
	workloads["main_job/2_threads"] = number(10_000, 2)
	workloads["main_job/stage_on_a_pool"] = func() figures { return inFlight(10_000, 1, numberJob, true) }
	workloads["main_job/string_value"] = func() figures { return inFlight(10_000, 1, textJob, false) }
}

const mainJobLimit = 10 * time.Second

// What a request carries, and what its stage and handler do with that.
type job[V any] struct {
	value           func(step int) V
	stageAndHandler func(V) (succeeded bool)
}

var numberJob = job[int]{
	func(step int) int { return step },
	func(value int) bool { return value+1 > 0 },
}

var textJob = job[string]{
	func(int) string { return newText() },
	func(text string) bool { return len(text) == textSize },
}

// One goroutine's requests in flight. Stopping a timer is what settles its request.
type ring[V any] struct {
	job[V]
	slots   []*time.Timer
	oldest  int
	pool    chan V // Nil if the stage runs inline.
	_       [64]byte
	handled atomic.Int64
	_       [64]byte
}

func startRequest() *time.Timer {
	return time.AfterFunc(mainJobLimit, func() { require(false, "no request would time out") })
}

func (r *ring[V]) fill() {
	for i := range r.slots {
		r.slots[i] = startRequest()
	}
}

func (r *ring[V]) handle(value V) {
	require(r.stageAndHandler(value), "every request would succeed")
	r.handled.Add(1)
}

func (r *ring[V]) startPool() {
	r.pool = make(chan V, len(r.slots))
	go func() {
		for value := range r.pool {
			r.handle(value)
		}
	}()
}

// Returns once every handler has run.
func (r *ring[V]) turn(steps int) {
	finished := r.handled.Load() + int64(steps)
	for step := range steps {
		require(r.slots[r.oldest].Stop(), "no request would time out")
		if r.pool == nil {
			r.handle(r.value(step))
		} else {
			r.pool <- r.value(step)
		}
		r.slots[r.oldest] = startRequest()
		if r.oldest++; r.oldest == len(r.slots) {
			r.oldest = 0
		}
	}
	for r.handled.Load() < finished {
		time.Sleep(100 * time.Microsecond)
	}
}

func inFlight[V any](size, threads int, work job[V], pooled bool) figures {
	const steps = 1_000_000
	runtime.GOMAXPROCS(threads)
	rings := make([]ring[V], threads)
	for i := range rings {
		rings[i].job, rings[i].slots = work, make([]*time.Timer, size)
		rings[i].fill()
		if pooled {
			runtime.GOMAXPROCS(threads + 1)
			rings[i].startPool()
		}
	}
	turnAll := func(steps int) {
		var all sync.WaitGroup
		for i := range rings {
			all.Go(func() { rings[i].turn(steps / threads) })
		}
		all.Wait()
	}
	turnAll(steps / 5)
	return measure(steps, func() { turnAll(steps) })
}

// Counts only the live heap, and not the room that the collector needs.
func memoryOfRequest() figures {
	liveHeap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	requests := &ring[int]{slots: make([]*time.Timer, 1_000_000)}
	before := liveHeap()
	requests.fill()
	return figures{"bytes": (liveHeap() - before) / float64(len(requests.slots))}
}

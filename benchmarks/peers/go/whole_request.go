// The counterpart of drivers/whole_request.h. Go has no pools, so the shape with one
// gets a second processor.

package main

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

func init() {
	workloads["whole_request/100_in_flight"] = func() figures { return wholeRequests(100, 1) }
	workloads["whole_request/10k_in_flight"] = func() figures { return wholeRequests(10_000, 1) }
	workloads["whole_request/on_a_pool"] = func() figures { return wholeRequests(10_000, 2) }
}

const (
	requestDeadline = 10 * time.Second
	callTimeout     = 5 * time.Second
)

type idKey struct{}

type service struct {
	shutdown context.Context
	requests sync.WaitGroup
	_        [64]byte
	mutex    sync.Mutex
	calls    []chan string
	_        [64]byte
	finished atomic.Int64
	bytes    atomic.Int64
}

func (s *service) call() chan string {
	reply := make(chan string, 1)
	s.mutex.Lock()
	s.calls = append(s.calls, reply)
	s.mutex.Unlock()
	return reply
}

func sizeOfReply(ctx context.Context, reply chan string) int {
	// A reply that is already there spares the context its channel.
	select {
	case text := <-reply:
		return len(text)
	default:
	}
	select {
	case text := <-reply:
		return len(text)
	case <-ctx.Done():
		return 0
	}
}

func (s *service) serve(id int64) int {
	ctx, cancel := context.WithTimeout(context.WithValue(s.shutdown, idKey{}, id), requestDeadline)
	defer cancel()
	size := sizeOfReply(ctx, s.call())
	// One goroutine awaits all three, which costs less than one for each.
	var parts [3]struct {
		limit  context.Context
		cancel context.CancelFunc
		reply  chan string
	}
	for i := range parts {
		parts[i].limit, parts[i].cancel = context.WithTimeout(ctx, callTimeout)
		parts[i].reply = s.call()
	}
	for _, part := range parts {
		size += sizeOfReply(part.limit, part.reply)
		part.cancel()
	}
	require(ctx.Value(idKey{}).(int64) >= 0, "the request would know its id")
	return size
}

func (s *service) request(id int64) {
	defer s.requests.Done()
	s.bytes.Add(int64(s.serve(id)))
	s.finished.Add(1)
}

// Starts requests and answers their calls, until total have finished.
func (s *service) serveUntil(total, inFlight int64, idle func()) {
	var calls []chan string
	for started := s.finished.Load(); s.finished.Load() < total; {
		for ; started < total && started-s.finished.Load() < inFlight; started++ {
			s.requests.Add(1)
			go s.request(started)
		}
		s.mutex.Lock()
		calls, s.calls = s.calls, calls[:0]
		s.mutex.Unlock()
		if len(calls) == 0 {
			idle()
		}
		for _, reply := range calls {
			reply <- newText()
		}
	}
	require(s.bytes.Load() == 4*textSize*total, "every request would get its four replies")
}

func wholeRequests(inFlight int64, processors int) figures {
	const requests = 80_000
	runtime.GOMAXPROCS(processors)
	idle := runtime.Gosched
	if processors > 1 {
		idle = func() { time.Sleep(50 * time.Microsecond) }
	}
	shutdown, cancel := context.WithCancel(context.Background())
	defer cancel()
	s := &service{shutdown: shutdown}
	defer s.requests.Wait()
	warmUp := max(requests/10, 2*inFlight)
	s.serveUntil(warmUp, inFlight, idle)
	return measure(requests, func() { s.serveUntil(warmUp+requests, inFlight, idle) })
}

// The counterpart of drivers/streams.h. Go places goroutines itself, so a shape with
// several threads gets that many processors, up to the number of cores.

package main

import (
	"iter"
	"runtime"
	"sync"
	"time"
)

const (
	channelCapacity = 1024
	callsAtOnce     = 16
	receiveTimeout  = 10 * time.Second
)

func init() {
	const items = 4_000_000
	add := func(name string, items int64, threads int, expected, run func(int64) int64) {
		workloads["stream/"+name] = func() figures {
			runtime.GOMAXPROCS(min(threads, runtime.NumCPU()))
			check := func(count int64) {
				require(run(count) == expected(count), "every item would arrive once")
			}
			check(items / 10)
			return measure(items, func() { check(items) })
		}
	}
	add("channel_on_1_thread", items, 1, sumBelow, throughChannel(1))
	add("channel_across_2", items, 2, sumBelow, throughChannel(1))
	add("channel_from_4", items/2, 5, sumBelow, throughChannel(4))
	add("generator", 5*items, 1, sumBelow, func(count int64) int64 { return sumOf(generate(count)) })
	add("map_filter_sum", 5*items, 1, sumOfEvenTriples, mapFilterSum)
	add("map_16_at_once", 400_000, 2, sumOfTriples, mapConcurrently)
	add("receive_under_timeout", 400_000, 1, sumBelow, receiveUnderTimeout)
}

func sumBelow(count int64) int64         { return count * (count - 1) / 2 }
func sumOfTriples(count int64) int64     { return 3 * sumBelow(count) }
func sumOfEvenTriples(count int64) int64 { return 6 * sumBelow((count+1)/2) }

func throughChannel(producers int64) func(int64) int64 {
	return func(count int64) (sum int64) {
		channel := make(chan int64, channelCapacity)
		var sending sync.WaitGroup
		each := count / producers
		for producer := range producers {
			sending.Go(func() {
				for i := range each {
					channel <- producer*each + i
				}
			})
		}
		go func() {
			sending.Wait()
			close(channel)
		}()
		for item := range channel {
			sum += item
		}
		return sum
	}
}

func generate(count int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for i := int64(0); i < count && yield(i); i++ {
		}
	}
}

func sumOf(items iter.Seq[int64]) (sum int64) {
	for item := range items {
		sum += item
	}
	return sum
}

func mapped(items iter.Seq[int64], change func(int64) int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		items(func(item int64) bool { return yield(change(item)) })
	}
}

func filtered(items iter.Seq[int64], keep func(int64) bool) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		items(func(item int64) bool { return !keep(item) || yield(item) })
	}
}

func mapFilterSum(count int64) int64 {
	triples := mapped(generate(count), func(item int64) int64 { return 3 * item })
	return sumOf(filtered(triples, func(item int64) bool { return item%2 == 0 }))
}

// A goroutine for each call, which answers in one of a ring of channels.
func mapConcurrently(count int64) (sum int64) {
	var results [callsAtOnce]chan int64
	for i := range results {
		results[i] = make(chan int64, 1)
	}
	for i := range count + callsAtOnce {
		result := results[i%callsAtOnce]
		if i >= callsAtOnce {
			sum += <-result
		}
		if i < count {
			go func() { result <- 3 * i }()
		}
	}
	return sum
}

func receiveUnderTimeout(count int64) (sum int64) {
	requests, replies := make(chan int64, 1), make(chan int64, 1)
	defer close(requests)
	go func() {
		for item := range requests {
			replies <- item
		}
	}()
	// One timer serves every receive, which costs less than one for each.
	timer := time.NewTimer(receiveTimeout)
	for i := range count {
		requests <- i
		timer.Reset(receiveTimeout)
		select {
		case item := <-replies:
			sum += item
		case <-timer.C:
		}
	}
	return sum
}

// Package parallel spreads independent pieces of work over goroutines.
package parallel

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"meltemi/internal/crash"
)

// Each calls work for the indexes 0 to count-1, started in order, on at most jobs goroutines. A
// failure or a panic starts no more; of several failures, that of the lowest index is returned.
func Each(count, jobs int, work func(i int) error) error {
	failures := make([]error, count)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(count, jobs) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				failures[i] = crash.Guard(func() error { return work(i) })
				if failures[i] != nil {
					next.Store(int64(count))
				}
			}
		})
	}
	workers.Wait()
	return cmp.Or(failures...)
}

// Quick is Each for work as short as reading a small file. A few such pieces run on one goroutine.
func Quick(count int, work func(i int) error) error {
	const worthAThread = 64
	return Each(count, min(runtime.GOMAXPROCS(0), 1+count/worthAThread), work)
}

// All runs a few steps at once, and returns the first of their failures.
func All(steps ...func() error) error {
	return Each(len(steps), len(steps), func(i int) error { return steps[i]() })
}

package scripting

import (
	"context"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/fault"
	"meltemi/runtime"
)

// together is core.together(count, jobs, task). It runs task(1) to task(count), starting them in
// order and at most jobs at once. A task that fails, or returns true, cancels the others. The failure
// is raised once they have all stopped.
func (s *state) together(L *lua.LState) int {
	count := L.CheckInt(1)
	jobs := L.CheckInt(2)
	task := L.CheckFunction(3)
	from := s.beside(L)
	var failed error
	s.await(L, func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var running sync.WaitGroup
		defer running.Wait()
		slots := make(chan struct{}, jobs)
		for i := 1; i <= count; i++ {
			slots <- struct{}{}
			if ctx.Err() != nil || s.acquire(ctx) != nil {
				return
			}
			running.Go(func() {
				defer func() { <-slots }()
				defer s.release()
				defer runHookClock(ctx)()
				values, err := s.spawn(ctx, from, task, nil, lua.LNumber(i))
				if ctx.Err() == nil && (err != nil || lua.LVAsBool(first(values))) {
					failed = err
					cancel()
				}
			})
		}
	})
	must(L, L.Context().Err())
	rethrow(L, failed)
	return 0
}

// using is core.using(open, options, use, close): open(options) gives the argument of the other two.
// close runs even if the task is cancelled, after which no other Lua code does; open must be a Go
// function, so that nothing can be cancelled between its return and that promise.
func (s *state) using(L *lua.LState) int {
	open := L.CheckFunction(1)
	options := L.Get(2)
	use := L.CheckFunction(3)
	end := L.CheckFunction(4)
	call(L, open, options)
	opened := L.Get(5)
	values, err := s.spawn(L.Context(), s.nested(L), use, nil, opened)
	_, unclean := s.spawn(context.WithoutCancel(L.Context()), s.beside(L), end, nil, opened)
	rethrow(L, err)
	rethrow(L, unclean)
	return results(L, values...)
}

// slots is core.slots(count). It returns a function that waits for a free slot, first come first
// served, and calls its argument with that slot's number.
func (s *state) slots(L *lua.LState) int {
	free := make(chan int, L.CheckInt(1))
	for slot := range cap(free) {
		free <- slot + 1
	}
	return results(L, L.NewFunction(func(L *lua.LState) int {
		use := L.CheckFunction(1)
		slot := 0
		select {
		case slot = <-free:
		default:
			s.await(L, func(ctx context.Context) {
				select {
				case slot = <-free:
				case <-ctx.Done():
				}
			})
		}
		if slot == 0 {
			raise(L, L.Context().Err())
		}
		defer func() { free <- slot }()
		values, err := s.spawn(L.Context(), s.nested(L), use, nil, lua.LNumber(slot))
		rethrow(L, err)
		return results(L, values...)
	}))
}

// sleep is m.sleep(duration).
func (s *state) sleep(L *lua.LState) int {
	length := duration(L, L.CheckAny(1))
	s.await(L, func(ctx context.Context) {
		select {
		case <-time.After(length):
		case <-ctx.Done():
		}
	})
	must(L, L.Context().Err())
	return 0
}

// duration reads seconds, or text such as "5m".
func duration(L *lua.LState, value lua.LValue) time.Duration {
	if seconds, ok := value.(lua.LNumber); ok && seconds >= 0 {
		return time.Duration(min(float64(seconds), 1e9) * float64(time.Second))
	}
	var length runtime.Duration
	if err := length.Set(value.String()); err != nil {
		raise(L, fault.Usage.Errorf("%w", err).Try("give a number of seconds, or text with a unit"))
	}
	return time.Duration(length)
}

package scripting

import (
	"context"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"meltemi/internal/duration"
	"meltemi/internal/fault"
	"meltemi/scripting/vm"
)

// together is core.together(count, jobs, task). It runs task(1) to task(count), starting them in
// order and at most jobs at once. A task that fails, or returns true, cancels the others. The failure
// is raised once they have all stopped.
func (s *state) together(L *lua.LState) int {
	count := L.CheckInt(1)
	jobs := L.CheckInt(2)
	task := L.CheckFunction(3)
	from := s.Beside(L)
	var failed error
	s.Await(L, func(ctx context.Context) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var running sync.WaitGroup
		defer running.Wait()
		slots := make(chan struct{}, jobs)
		for i := 1; i <= count; i++ {
			slots <- struct{}{}
			if ctx.Err() != nil || s.Acquire(ctx) != nil {
				return
			}
			running.Go(func() {
				defer func() { <-slots }()
				defer s.Release()
				defer runHookClock(ctx)()
				values, err := s.Spawn(ctx, from, task, nil, lua.LNumber(i))
				if ctx.Err() == nil && (err != nil || lua.LVAsBool(vm.First(values))) {
					failed = err
					cancel()
				}
			})
		}
	})
	must(L, L.Context().Err())
	vm.Rethrow(L, failed)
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
	vm.Call(L, open, options)
	opened := L.Get(5)
	values, err := s.Spawn(L.Context(), s.Nested(L), use, nil, opened)
	_, unclean := s.Spawn(context.WithoutCancel(L.Context()), s.Beside(L), end, nil, opened)
	vm.Rethrow(L, err)
	vm.Rethrow(L, unclean)
	return vm.Results(L, values...)
}

// slots is core.slots(count). It returns a function that waits for a free slot, first come first
// served, and calls its argument with that slot's number.
func (s *state) slots(L *lua.LState) int {
	free := make(chan int, L.CheckInt(1))
	for slot := range cap(free) {
		free <- slot + 1
	}
	return vm.Results(L, L.NewFunction(func(L *lua.LState) int {
		use := L.CheckFunction(1)
		slot := 0
		select {
		case slot = <-free:
		default:
			s.Await(L, func(ctx context.Context) {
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
		values, err := s.Spawn(L.Context(), s.Nested(L), use, nil, lua.LNumber(slot))
		vm.Rethrow(L, err)
		return vm.Results(L, values...)
	}))
}

// sleep is m.sleep(duration).
func (s *state) sleep(L *lua.LState) int {
	length := readDuration(L, L.CheckAny(1))
	s.Await(L, func(ctx context.Context) {
		select {
		case <-time.After(length):
		case <-ctx.Done():
		}
	})
	must(L, L.Context().Err())
	return 0
}

// readDuration reads seconds, or text such as "5m".
func readDuration(L *lua.LState, value lua.LValue) time.Duration {
	if seconds, ok := value.(lua.LNumber); ok && seconds >= 0 {
		return time.Duration(min(float64(seconds), 1e9) * float64(time.Second))
	}
	var length duration.Duration
	if err := length.Set(value.String()); err != nil {
		raise(L, fault.Usage.Errorf("%w", err).Try("give a number of seconds, or text with a unit"))
	}
	return time.Duration(length)
}

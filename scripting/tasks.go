package scripting

import (
	"context"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sync/errgroup"
)

// parallel runs a list of functions as tasks and returns their first results, in order. The first
// error cancels the others, and is raised once they have stopped.
func (s *state) parallel(L *lua.LState) int {
	list := L.CheckTable(1)
	tasks := make([]lua.LValue, list.Len())
	for i := range tasks {
		tasks[i] = list.RawGetInt(i + 1)
	}
	results := L.CreateTable(len(tasks), 0)
	var err error
	s.await(L, func(ctx context.Context) {
		group, ctx := errgroup.WithContext(ctx)
		for i, task := range tasks {
			if s.acquire(ctx) != nil { // taken here, so that tasks start in order
				break
			}
			group.Go(func() error {
				defer s.release()
				values, err := s.protect(ctx, task, nil)
				if len(values) > 0 {
					results.RawSetInt(i+1, values[0])
				}
				return err
			})
		}
		err = group.Wait()
	})
	if err != nil {
		L.Error(thrown(err), 0)
	}
	L.Push(results)
	return 1
}

package work

import (
	"context"
	"sync"

	"meltemi/runtime/worktree"
)

// openRepos opens each repository once, for work on many sessions. Its zero value is ready.
type openRepos struct {
	mu     sync.Mutex
	byRoot map[string]openRepo
}

type openRepo struct {
	*worktree.Repo
	rivals func() *worktree.Rivals
}

func (all *openRepos) open(ctx context.Context, f *Files, root string) (openRepo, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if known, isOpen := all.byRoot[root]; isOpen {
		return known, nil
	}
	repo, err := f.Repo(ctx, root)
	if err != nil {
		return openRepo{}, err
	}
	if all.byRoot == nil {
		all.byRoot = map[string]openRepo{}
	}
	all.byRoot[root] = openRepo{repo, sync.OnceValue(repo.Rivals)}
	return all.byRoot[root], nil
}

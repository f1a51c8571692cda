package private

import (
	"context"
	"strings"

	"meltemi/runtime/git"
)

// Conceal keeps the agent's git from taking files that its sandbox hides for emptied or deleted, and from
// committing them so. Their paths are relative to the tree. Meltemi's own snapshots heed neither mark.
func (r Repository) Conceal(ctx context.Context, paths []string) error {
	agent, err := r.OpenAgent()
	if err != nil {
		return nil // then it has no git to mislead
	}
	defer agent.Close()
	if err := agent.addLines("info/exclude", patternsFor(paths)); err != nil {
		return err
	}
	index, err := r.Files().CopyIndex(agent.Root)
	defer index.Discard()
	if err != nil {
		return err
	}
	tagged, err := index.Records(ctx, "ls-files", "-z", "-t")
	if err != nil {
		return err
	}
	var seen []string
	for _, record := range tagged {
		if path, isSeen := strings.CutPrefix(record, "H "); isSeen {
			seen = append(seen, path)
		}
	}
	marked := git.Overlap(seen, paths)
	if len(marked) == 0 {
		return nil
	}
	if err := index.WithRecords(marked).Do(ctx, "update-index", "--skip-worktree", "-z", "--stdin"); err != nil {
		return err
	}
	return agent.SetIndex(index)
}

package sessions

import (
	"os"
	"slices"
)

// instructed attaches, to the first prompt of a conversation, the instruction files that the agent
// will not find by itself. One that git ignores is not in a worktree, and is left out.
func (s *Session) instructed(p Prompt) Prompt {
	s.mu.Lock()
	first := s.turns == 0
	s.mu.Unlock()
	if !first || s.config.Adopt != "" {
		return p
	}
	p.Files = slices.Clone(p.Files)
	for _, path := range s.config.Launch.Instructions {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !slices.Contains(p.Files, path) {
			p.Files = append(p.Files, path)
		}
	}
	return p
}

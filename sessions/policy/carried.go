package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"meltemi/internal/prose"
)

// pushes matches the commands that send commits to a remote. They are matched as a deny rule's are: behind
// options, wrappers and launchers too.
var pushes = sync.OnceValue(func() (patterns []commandPattern) {
	for _, line := range []string{
		"git push", "git send-pack", "git http-push", "git subtree push", "git lfs push",
		"gh pr create", "gh pr new", "gh repo create --push", "glab mr create", "glab mr new",
	} {
		var pattern commandPattern
		for text := range strings.FieldsSeq(line) {
			pattern.words = append(pattern.words, word{text: text})
		}
		pattern.program = pattern.words[0].text
		patterns = append(patterns, pattern)
	}
	return patterns
})

func (a *Action) pushes() bool {
	if a.Kind != Execute || a.cmd == nil {
		return false
	}
	return slices.ContainsFunc(pushes(), func(pattern commandPattern) bool { return pattern.restricts(a.cmd) })
}

// guardCarried makes a push ask while the session carries uncommitted files of the user's, which the agent may
// have committed with its own. It replaces any other reason to ask, since the person must see the files.
func (s *Subject) guardCarried(a *Action) {
	if s.Carried == nil || a.Verdict == Deny || !a.pushes() {
		return
	}
	files := s.Carried()
	if len(files) == 0 {
		return
	}
	reason := fmt.Sprintf("it could publish files that you have not committed: %s; "+
		"`meltemi push %s` pushes only the session's own changes", prose.List(files), cmp.Or(s.Session, "SESSION"))
	a.Opinion = Opinion{Ask, SourceCarried, reason}
}

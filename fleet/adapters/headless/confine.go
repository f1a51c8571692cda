package headless

import "strings"

// truncateVersion is the first Landlock ABI (Linux 6.2) that can stop a file from being emptied.
const truncateVersion = 3

// confinement is where a command may write.
type confinement struct {
	version  int      // of Landlock; with 0 nothing is confined
	writable []string // the tree, the scratch folder, then any state folders
}

// notice says how far the confinement holds.
func (c confinement) notice() string {
	if c.version == 0 {
		return "Landlock is not available on this system, so nothing keeps the agent's writes inside its worktree"
	}
	text := "Landlock confines its writes to the worktree and a scratch folder"
	if state := c.writable[2:]; len(state) > 0 {
		text = "Landlock confines its writes to the worktree, a scratch folder and " + strings.Join(state, ", ")
	}
	if c.version < truncateVersion {
		text += "; this kernel is too old to stop it from emptying files elsewhere"
	}
	return text
}

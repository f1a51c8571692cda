package runtime

import (
	"meltemi/sessions"
)

// Announced returns the cache of what the agent or profile called name last announced.
func (d *Daemon) Announced(name string) sessions.Announced {
	return sessions.Announced(d.Paths.InData("announced", ProjectKey(name)+".json"))
}

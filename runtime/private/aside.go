package private

import (
	"os"

	"meltemi/internal/fspath"
)

// aside is where the agent's git folder waits while another stands in for it.
func (r Repository) aside() string { return r.Tree + ".meltemi-git" }

// SetAgentAside moves the agent's git folder out of the tree, until RestoreAgent.
func (r Repository) SetAgentAside() error { return os.Rename(r.AgentFolder(), r.aside()) }

// MakeAgentAside is MakeAgent for a folder that RestoreAgent is to put in the tree.
func (r Repository) MakeAgentAside(user State) (Agent, error) { return r.MakeAgent(r.aside(), user) }

// RestoreAgent puts a git folder that was set aside into the tree, in place of what is there.
func (r Repository) RestoreAgent() error {
	if !fspath.Exists(r.aside()) {
		return nil
	}
	if !fspath.Exists(r.Tree) {
		return fspath.RemoveAll(r.aside())
	}
	if err := fspath.RemoveAll(r.AgentFolder()); err != nil {
		return err
	}
	return os.Rename(r.aside(), r.AgentFolder())
}

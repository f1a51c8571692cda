package machine

import (
	"cmp"
	_ "embed"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"meltemi/fleet"
	"meltemi/fleet/autonomy"
	"meltemi/internal/consent"
	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/prose"
	"meltemi/internal/userfile"
	"meltemi/runtime/project"
)

var (
	//go:embed starter/config.toml
	starterConfig string
	//go:embed starter/permissions.toml
	starterRules string
)

// SetupRequest is the parameters of `setup`.
type SetupRequest struct {
	Agent   string         `json:"agent,omitzero" short:"a" help:"the agent to use when none is named" complete:"agent"`
	Profile autonomy.Level `json:"profile,omitzero" help:"how much agents do without asking; sandboxed by default" enum:"sandboxed,safe,autonomous"`
	consent.Confirm
}

// SetupReport is the result of `setup`.
type SetupReport struct {
	consent.Preview
	Agent   string         `json:"agent"`
	Profile autonomy.Level `json:"profile"`
	Files   []SetupFile    `json:"files"`
	Next    []string       `json:"next"` // steps that are left to the person
}

// The states of a SetupFile.
const (
	Planned = "planned"
	Written = "written"
	Kept    = "kept"
)

// SetupFile is a file that `setup` provides.
type SetupFile struct {
	Path  string `json:"path"`
	State string `json:"state"`

	text string
}

func planFile(path, text string) SetupFile {
	if fspath.Exists(path) {
		return SetupFile{Path: path, State: Kept}
	}
	return SetupFile{Path: path, State: Planned, text: text}
}

// Setup writes a commented configuration and a starter policy. It keeps any file that exists.
func (m Machine) Setup(request SetupRequest) (r SetupReport, err error) {
	p, err := m.project()
	if err != nil {
		return r, err
	}
	agent, err := p.Fleet.Lookup(request.Agent)
	if request.Agent == "" && fault.UnknownAgent.Is(err) {
		return r, fault.Usage.Errorf("setup needs an agent").
			Try("pass --agent with one of %s", prose.List(SetupChoices(p.Fleet)))
	}
	if err != nil {
		return r, err
	}
	_, unready := p.Fleet.Resolve(agent.Name)
	if agent.Entry.Level == fleet.LevelArtifacts {
		return r, unready
	}

	r = SetupReport{Agent: agent.Name, Profile: cmp.Or(request.Profile, autonomy.Sandboxed)}
	config := planFile(filepath.Join(m.Daemon.Store.Config, "config.toml"), r.configText())
	// The rules come first, so that no crash leaves autonomy without them.
	r.Files = []SetupFile{planFile(m.Daemon.Projects.UserRules(), starterRules), config}
	switch {
	case config.State == Kept:
		r.Next = editsLeft(p, agent.Name, request.Profile)
	case r.Profile == autonomy.Autonomous && !request.Yes:
		r.Question = "Let agents act without asking?"
		return r, nil
	}
	if err := r.write(); err != nil {
		return r, fault.From(err).After(r)
	}
	if problem := fault.From(unready); problem != nil {
		r.Next = append(r.Next, problem.Message+"; "+problem.Remedy)
	}
	r.Next = append(r.Next, "`meltemi doctor` checks this machine, and whether "+agent.Name+" is signed in")
	return r, nil
}

func (r *SetupReport) configText() string {
	level := "autonomy = " + strconv.Quote(string(r.Profile))
	if r.Profile == autonomy.Sandboxed { // left unset, a session in place stays safe
		level = `# autonomy = "safe"`
	}
	return strings.NewReplacer("{agent}", strconv.Quote(r.Agent), "{autonomy}", level).Replace(starterConfig)
}

// editsLeft says what the person must change in a config.toml that is kept, to get what they asked for.
func editsLeft(p *project.Project, agent string, level autonomy.Level) (steps []string) {
	if preferred, _ := p.Fleet.Lookup(""); preferred.Name != agent {
		steps = append(steps, fmt.Sprintf("to make it the default, set id = %q under [agent] in config.toml", agent))
	}
	if level != "" && level != cmp.Or(p.Config.Sessions.Autonomy, autonomy.Sandboxed) {
		steps = append(steps, fmt.Sprintf("set autonomy = %q under [sessions] in config.toml", level))
	}
	return steps
}

func (r *SetupReport) write() error {
	for i, file := range r.Files {
		if file.State != Planned {
			continue
		}
		if err := userfile.Replace(file.Path, []byte(file.text), 0o600); err != nil {
			return err
		}
		r.Files[i].State = Written
	}
	return nil
}

// SetupChoices lists the installed agents, or else those that could be, and the demo agent.
func SetupChoices(f *fleet.Fleet) []string {
	names := f.Installed()
	if len(names) == 0 {
		for _, entry := range fleet.Catalog() {
			if entry.Level <= fleet.LevelAdapter && entry.ID != fleet.Demo {
				names = append(names, entry.ID)
			}
		}
	}
	return append(names, fleet.Demo)
}

package commands

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"meltemi/commands/view"
	"meltemi/fleet"
	"meltemi/internal/fault"
	"meltemi/runtime"
)

func doctorVerb() *Verb {
	return Define(Spec{
		Name: "doctor", Summary: "Check git, configuration, policy, folders, agents and accounts", Long: true,
		Help: "To learn whether an agent is signed in, it starts the agent in an empty folder and opens a " +
			"conversation; it sends no prompt and reads no credential. It exits with 1 when the machine is not ready.",
		Examples: []string{"doctor", "doctor --quick --json"},
	}, doctor, showDiagnosis)
}

type doctorParams struct {
	Quick bool `json:"quick,omitzero" help:"start no agent, and so say nothing about sign-ins"`
}

// The statuses of a finding.
const (
	findingOK      = "ok"
	findingWarning = "warning"
	findingFailed  = "failed"
)

// Finding is the outcome of one check.
type Finding struct {
	Check   string `json:"check"`         // git, config, policy, folders, agent or account
	Name    string `json:"name,omitzero"` // of the agent or account
	Status  string `json:"status"`        // ok, warning or failed
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitzero"`
}

func failedFinding(check string, err error) Finding {
	problem := fault.From(err)
	return Finding{Check: check, Status: findingFailed, Message: problem.Message, Remedy: problem.Remedy}
}

// MachineReport is the result of `doctor`.
type MachineReport struct {
	Ready    bool      `json:"ready"`
	Findings []Finding `json:"findings"`
}

// ExitStatus is 1 for a machine that is not ready.
func (r MachineReport) ExitStatus() int {
	if r.Ready {
		return 0
	}
	return fault.ExitFailed
}

func doctor(c *Call, p doctorParams) (MachineReport, error) {
	findings := []Finding{examineGit(c), examineDataFolder(c.Daemon)}
	if project, err := c.Daemon.Project(c.Dir); err != nil {
		findings = append(findings, failedFinding("config", err))
	} else {
		findings = slices.Concat(findings, examineFiles(c, project), examineAgents(c, project, p.Quick))
	}
	ready := !slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == findingFailed })
	return MachineReport{ready, findings}, c.Context.Err()
}

// oldestGit is the first version that can merge without a working tree, as `land` does.
var oldestGit = []int{2, 38}

func examineGit(c *Call) Finding {
	said, err := exec.CommandContext(c.Context, "git", "--version").Output()
	if err != nil {
		return Finding{
			Check:   "git",
			Status:  findingFailed,
			Message: "git cannot be run: " + err.Error(),
			Remedy:  "install git; worktrees and checkpoints need it",
		}
	}
	found := Finding{Check: "git", Status: findingOK, Message: strings.TrimSpace(string(said))}
	version := make([]int, 2)
	if _, err := fmt.Sscanf(found.Message, "git version %d.%d", &version[0], &version[1]); err == nil &&
		slices.Compare(version, oldestGit) < 0 {
		found.Status = findingFailed
		found.Remedy = fmt.Sprintf("upgrade git to %d.%d or newer", oldestGit[0], oldestGit[1])
	}
	return found
}

// examineDataFolder does what a session does first: it writes there, and listens on a socket.
func examineDataFolder(d *runtime.Daemon) Finding {
	dir := d.Paths.Data
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var probe string
		probe, err = os.MkdirTemp(dir, ".doctor")
		_ = os.Remove(probe)
	}
	if err != nil {
		return Finding{
			Check:   "folders",
			Status:  findingFailed,
			Message: "the data folder cannot be written: " + err.Error(),
			Remedy:  "correct that path's owner and mode, or set MELTEMI_DATA_DIR",
		}
	}
	if _, err := d.Listen(); err != nil {
		return failedFinding("folders", err)
	}
	if othersMay(dir, 0o077) {
		return Finding{
			Check:   "folders",
			Status:  findingWarning,
			Message: "other users can look into " + dir + ", which holds logs and logins",
			Remedy:  "chmod 700 " + dir,
		}
	}
	return Finding{Check: "folders", Status: findingOK, Message: "data in " + dir}
}

// othersMay reports whether path has any of these permission bits, where those mean something.
func othersMay(path string, bits fs.FileMode) bool {
	info, err := os.Stat(path)
	return err == nil && goruntime.GOOS != "windows" && info.Mode().Perm()&bits != 0
}

func examineFiles(c *Call, project *runtime.Project) []Finding {
	dir := c.Daemon.Paths.Config
	config := Finding{Check: "config", Status: findingOK, Message: filepath.Join(dir, "config.toml")}
	if !occupied(dir, "config.toml") {
		config.Message = "the defaults; `meltemi setup` writes " + config.Message
	}
	policy := Finding{
		Check:  "policy",
		Status: findingOK,
		Message: "rules and hooks load; what they leave open is decided as " +
			cmp.Or(project.Config.Sessions.Autonomy, "safe"),
	}
	if err := c.Daemon.CheckPolicy(c.Dir); err != nil {
		policy = failedFinding("policy", err)
	}
	findings := []Finding{config, policy}
	for _, name := range []string{"", "config.toml", "permissions.toml", "init.lua"} {
		if path := filepath.Join(dir, name); othersMay(path, 0o002) {
			findings = append(findings, Finding{
				Check:   "policy",
				Status:  findingWarning,
				Message: "any user can change " + path + ", and so grant rights",
				Remedy:  "chmod o-w " + path,
			})
		}
	}
	if len(project.Untrusted) > 0 {
		findings = append(findings, Finding{
			Check:   "policy",
			Status:  findingWarning,
			Message: "this project is not trusted, so it cannot use " + fault.List(project.Untrusted),
			Remedy:  "`meltemi trust` shows them, and trusts them on a yes",
		})
	}
	return findings
}

// signInWait is how long doctor waits for an agent, and signInJobs how many it asks at once.
const (
	signInWait = 30 * time.Second
	signInJobs = 4
)

// examineAgents fails if no agent can be used, or if the default one cannot. Trouble with any other is a warning.
func examineAgents(c *Call, project *runtime.Project, quick bool) []Finding {
	rows, err := project.Fleet.Rows()
	if err != nil {
		return []Finding{failedFinding("agent", err)}
	}
	rows = slices.DeleteFunc(rows, func(r fleet.Row) bool {
		declared := r.Source == fleet.SourceProfile || r.Source == fleet.SourceCustom
		present := (r.State == fleet.Ready || r.State == fleet.NotLaunchable) && r.ID != fleet.Demo &&
			r.Level != fleet.LevelArtifacts
		return !r.Default && !declared && !present
	})
	each := make([][]Finding, len(rows))
	var asking errgroup.Group
	asking.SetLimit(signInJobs)
	for i, row := range rows {
		asking.Go(func() error {
			each[i] = examineAgent(c, project, row, quick)
			return nil
		})
	}
	_ = asking.Wait()
	findings := slices.Concat(each...)
	if _, err := project.Fleet.Lookup(""); err != nil && project.Config.Agent.ID != "" {
		unknown := failedFinding("agent", err)
		unknown.Message = "agent.id: " + unknown.Message
		findings = append(findings, unknown)
	}
	switch {
	case len(rows) == 0:
		return append(findings, Finding{
			Check:   "agent",
			Status:  findingFailed,
			Message: "no agent is installed",
			Remedy:  "`meltemi fleet` says how to install each",
		})
	case !slices.ContainsFunc(findings, func(f Finding) bool { return f.Status != findingWarning }):
		return append(findings, Finding{
			Check:   "agent",
			Status:  findingFailed,
			Message: "no agent is ready",
			Remedy:  "one of the steps above is enough",
		})
	}
	return findings
}

// examineAgent gives an ok finding, first, only to an agent that can be used.
func examineAgent(c *Call, project *runtime.Project, row fleet.Row, quick bool) (findings []Finding) {
	check := "agent"
	unusable := findingWarning
	if row.Source == fleet.SourceProfile {
		check = "account"
	}
	if row.Default {
		unusable = findingFailed
	}
	usable := row.Problem == ""
	add := func(status, message, remedy string) {
		if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Message == message }) {
			findings = append(findings, Finding{check, row.ID, status, message, remedy})
		}
	}
	if !usable {
		add(unusable, row.Problem, row.Remedy)
	}
	for _, d := range row.Diagnoses {
		usable = usable && !d.Blocks
		if d.Blocks {
			add(unusable, d.Message, d.Remedy)
		} else {
			add(findingWarning, d.Message, d.Remedy)
		}
	}
	if !usable {
		return findings
	}
	if past := row.Conformance; past != nil && len(past.Failed) > 0 {
		add(findingWarning, "its last conformance run failed: "+fault.List(past.Failed),
			"`meltemi conform "+row.ID+"` says how")
	}
	state := "installed"
	if !quick && row.Level != fleet.LevelHeadless {
		if err := askForConversation(c, project, row.ID); err != nil {
			problem := fault.From(err)
			lead := "opens no conversation: "
			if fault.SignedOut.Is(err) {
				lead = "looks signed out: "
			}
			add(unusable, lead+strings.TrimPrefix(problem.Message, row.ID+": "), problem.Remedy)
			return findings
		}
		state = "opens a conversation"
	}
	return slices.Insert(findings, 0, Finding{
		Check:   check,
		Name:    row.ID,
		Status:  findingOK,
		Message: state + " (" + row.Layers[0].Path + ")",
	})
}

func askForConversation(c *Call, project *runtime.Project, name string) error {
	subject, err := c.Daemon.Subject(project, name)
	if err != nil {
		return err
	}
	subject.Wait = project.Config.Sessions.HandshakeWait.Or(signInWait)
	options, err := subject.Offer(c.Context)
	c.Daemon.Announced(subject.Name).Write(options)
	return err
}

func showDiagnosis(console *Console, r MachineReport) {
	marks := map[string]view.Styled{
		findingOK:      view.Green("✓"),
		findingWarning: view.Yellow("!"),
		findingFailed:  view.Red("✗"),
	}
	var out view.Styled
	for _, f := range r.Findings {
		out += view.Sprintf("%s %s: %s\n",
			marks[f.Status], view.Bold(cmp.Or(f.Name, f.Check)), view.Text(f.Message).Trimmed().Indent("  ")[2:])
		if f.Remedy != "" {
			out += view.Dim(f.Remedy).Indent("  ") + "\n"
		}
	}
	verdict := view.Green("This machine is ready.")
	if !r.Ready {
		verdict = view.Red("This machine is not ready.")
	}
	console.Out.Print((out + verdict + "\n").Wrap(console.Out.Width))
}

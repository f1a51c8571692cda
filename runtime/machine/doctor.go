package machine

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"

	"meltemi/internal/fault"
	"meltemi/internal/fspath"
	"meltemi/internal/prose"
	"meltemi/runtime/project"
	"meltemi/runtime/sandbox"
)

// The statuses of a finding.
const (
	FindingOK      = "ok"
	FindingWarning = "warning"
	FindingFailed  = "failed"
)

// Finding is the outcome of one check.
type Finding struct {
	Check   string `json:"check"`         // git, config, policy, folders, sandbox, agent or account
	Name    string `json:"name,omitzero"` // of the agent or account
	Status  string `json:"status"`        // ok, warning or failed
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitzero"`
}

// Report is the result of `doctor`.
type Report struct {
	Ready    bool      `json:"ready"`
	Findings []Finding `json:"findings"`
}

func failedFinding(check string, err error) Finding {
	problem := fault.From(err)
	return Finding{Check: check, Status: FindingFailed, Message: problem.Message, Remedy: problem.Remedy}
}

// ExitStatus is 1 for a machine that is not ready.
func (r Report) ExitStatus() int {
	if r.Ready {
		return 0
	}
	return fault.ExitFailed
}

// Doctor checks git, the folders, the configuration and the agents. With quick, it starts no agent.
func (m Machine) Doctor(ctx context.Context, quick bool) (Report, error) {
	findings := []Finding{examineGit(ctx), m.examineDataFolder()}
	if p, err := m.project(); err != nil {
		findings = append(findings, failedFinding("config", err))
	} else {
		findings = slices.Concat(findings, m.examineFiles(p), examineSandbox(p), m.examineAgents(ctx, p, quick))
	}
	ready := !slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == FindingFailed })
	return Report{ready, findings}, ctx.Err()
}

func examineSandbox(p *project.Project) []Finding {
	found := Finding{Check: "sandbox", Status: FindingOK, Message: "meltemi: a session with its own tree is sandboxed"}
	obstacle := p.Config.Sandbox.Mode.Obstacle()
	if obstacle == nil {
		obstacle = sandbox.Try()
	}
	if obstacle == nil {
		return []Finding{found}
	}
	found.Message = "none, because " + obstacle.Reason
	found.Remedy = obstacle.Remedy
	switch {
	case p.Config.Sandbox.Mode == sandbox.Required:
		found.Status = FindingFailed
	case !obstacle.Expected:
		found.Status = FindingWarning
	}
	return []Finding{found}
}

// oldestGit is the first version that can merge without a working tree, as `land` does.
var oldestGit = []int{2, 38}

func examineGit(ctx context.Context) Finding {
	said, err := exec.CommandContext(ctx, "git", "--version").Output()
	if err != nil {
		return Finding{
			Check:   "git",
			Status:  FindingFailed,
			Message: "git cannot be run: " + err.Error(),
			Remedy:  "install git; worktrees and checkpoints need it",
		}
	}
	found := Finding{Check: "git", Status: FindingOK, Message: strings.TrimSpace(string(said))}
	version := make([]int, 2)
	if _, err := fmt.Sscanf(found.Message, "git version %d.%d", &version[0], &version[1]); err == nil &&
		slices.Compare(version, oldestGit) < 0 {
		found.Status = FindingFailed
		found.Remedy = fmt.Sprintf("upgrade git to %d.%d or newer", oldestGit[0], oldestGit[1])
	}
	return found
}

// examineDataFolder does what a session does first: it writes there, and listens on a socket.
func (m Machine) examineDataFolder() Finding {
	dir := m.Daemon.Store.Data
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var probe string
		probe, err = os.MkdirTemp(dir, ".doctor")
		_ = os.Remove(probe)
	}
	if err != nil {
		return Finding{
			Check:   "folders",
			Status:  FindingFailed,
			Message: "the data folder cannot be written: " + err.Error(),
			Remedy:  "correct that path's owner and mode, or set MELTEMI_DATA_DIR",
		}
	}
	if _, err := m.Daemon.Listen(); err != nil {
		return failedFinding("folders", err)
	}
	if othersMay(dir, 0o077) {
		return Finding{
			Check:   "folders",
			Status:  FindingWarning,
			Message: "other users can look into " + dir + ", which holds logs and logins",
			Remedy:  "chmod 700 " + dir,
		}
	}
	return Finding{Check: "folders", Status: FindingOK, Message: "data in " + dir}
}

// othersMay reports whether path has any of these permission bits, where those mean something.
func othersMay(path string, bits fs.FileMode) bool {
	info, err := os.Stat(path)
	return err == nil && goruntime.GOOS != "windows" && info.Mode().Perm()&bits != 0
}

func (m Machine) examineFiles(project *project.Project) []Finding {
	dir := m.Daemon.Store.Config
	config := Finding{Check: "config", Status: FindingOK, Message: filepath.Join(dir, "config.toml")}
	if !fspath.Exists(dir, "config.toml") {
		config.Message = "the defaults; `meltemi setup` writes " + config.Message
	}
	policy := Finding{
		Check:  "policy",
		Status: FindingOK,
		Message: "rules and hooks load; what they leave open is decided as " +
			cmp.Or(string(project.Config.Sessions.Autonomy), "sandboxed, or in place as safe"),
	}
	if err := m.Daemon.Governor.Check(m.Caller.Dir); err != nil {
		policy = failedFinding("policy", err)
	}
	findings := []Finding{config, policy}
	for _, name := range []string{"", "config.toml", "permissions.toml", "init.lua"} {
		if path := filepath.Join(dir, name); othersMay(path, 0o002) {
			findings = append(findings, Finding{
				Check:   "policy",
				Status:  FindingWarning,
				Message: "any user can change " + path + ", and so grant rights",
				Remedy:  "chmod o-w " + path,
			})
		}
	}
	if len(project.Untrusted) > 0 {
		findings = append(findings, Finding{
			Check:   "policy",
			Status:  FindingWarning,
			Message: "this project is not trusted, so it cannot use " + prose.List(project.Untrusted),
			Remedy:  "`meltemi trust` shows them, and trusts them on a yes",
		})
	}
	return findings
}

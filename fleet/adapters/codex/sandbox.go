package codex

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/jsonx"
)

// sandboxConfig is the user's sandbox_workspace_write table.
type sandboxConfig struct {
	Network  bool     `json:"network_access"`
	Roots    []string `json:"writable_roots"`
	NoTmp    bool     `json:"exclude_slash_tmp"`
	NoTmpdir bool     `json:"exclude_tmpdir_env_var"`
}

type sandboxPolicy struct {
	Type     string   `json:"type"`
	Network  bool     `json:"networkAccess"`
	Roots    []string `json:"writableRoots"`
	NoTmp    bool     `json:"excludeSlashTmp"`
	NoTmpdir bool     `json:"excludeTmpdirEnvVar"`
}

// externalSandbox tells codex to make none of its own. Inside Meltemi's, that would only block what was granted.
const externalSandbox = "externalSandbox"

// MarshalJSON implements json.Marshaler. An external sandbox has other fields, and says "enabled" for true.
func (p sandboxPolicy) MarshalJSON() ([]byte, error) {
	if p.Type == externalSandbox {
		return []byte(`{"type":"externalSandbox","networkAccess":"enabled"}`), nil
	}
	type plain sandboxPolicy
	return jsonx.Marshal(plain(p))
}

// writing is the sandbox of every turn. Under a read-only one, an approved command would write only
// if it failed fast enough for codex to run it again outside.
func (c sandboxConfig) writing(ctx context.Context, s *agentside.Session) sandboxPolicy {
	if s.Sandboxed {
		return sandboxPolicy{Type: externalSandbox, Network: true}
	}
	roots := slices.Concat(c.Roots, []string{s.Root()}, gitFolders(ctx, s))
	return sandboxPolicy{"workspaceWrite", c.Network, roots, c.NoTmp, c.NoTmpdir}
}

// gitFolders lists where git keeps the tree's index and objects. Unless they are named, an approved `git add` fails.
//
// What the agent could have written in a folder called .git is never read, since it would choose what the
// sandbox lets it write to next time.
func gitFolders(ctx context.Context, s *agentside.Session) []string {
	folder := filepath.Join(s.Root(), ".git")
	info, err := os.Lstat(folder)
	switch {
	case err == nil && info.IsDir():
		return []string{folder}
	case err != nil, s.HasOwnTree(): // only the agent can have replaced the folder that its tree was given
		return nil
	}
	return linkedGitFolders(ctx, s.Root())
}

// linkedGitFolders asks git for those of a checkout of the user's whose .git only points to them: a linked
// worktree or a submodule.
func linkedGitFolders(ctx context.Context, tree string) []string {
	said, err := exec.CommandContext(ctx, "git", "-C", tree, "rev-parse", "--path-format=absolute", "--git-dir",
		"--git-common-dir").Output()
	if err != nil {
		return nil
	}
	return slices.Compact(strings.Split(strings.TrimSpace(string(said)), "\n"))
}

// missingMountPoints lists the empty folders that the sandbox makes while a command runs, to mount
// them read-only. codex removes them afterwards, but not if it exits first.
func (p sandboxPolicy) missingMountPoints(dir string) (missing []string) {
	if p.Type == externalSandbox {
		return nil
	}
	for _, root := range slices.Concat(p.Roots, []string{dir, os.TempDir()}) {
		for _, name := range []string{".git", ".codex", ".agents", ".aws"} {
			if _, err := os.Lstat(filepath.Join(root, name)); os.IsNotExist(err) {
				missing = append(missing, filepath.Join(root, name))
			}
		}
	}
	return missing
}

func removeEmpty(folders []string) {
	for _, folder := range folders {
		if info, err := os.Lstat(folder); err == nil && info.IsDir() {
			_ = os.Remove(folder) // fails unless it is empty
		}
	}
}

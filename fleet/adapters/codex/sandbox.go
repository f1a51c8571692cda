package codex

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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

// writing is the sandbox of every turn. Under a read-only one, an approved command would write only
// if it failed fast enough for codex to run it again outside.
func (c sandboxConfig) writing(ctx context.Context, tree string) sandboxPolicy {
	return sandboxPolicy{
		"workspaceWrite", c.Network, slices.Concat(c.Roots, []string{tree}, gitFolders(ctx, tree)), c.NoTmp, c.NoTmpdir,
	}
}

// gitFolders lists where git keeps the tree's index and objects. Unless they are named, an approved `git add` fails.
func gitFolders(ctx context.Context, tree string) []string {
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

package pi

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"meltemi/fleet/adapters/agentside"
	"meltemi/internal/fault"
	"meltemi/internal/userfile"
)

// sessionID is the id in a session file's name, TIME_ID.jsonl. Unlike the one inside the file, it
// survives a restart before the first reply, when nothing has been written yet.
func sessionID(file string) string {
	_, id, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".jsonl"), "_")
	return id
}

// sessionFiles lists the files among which Pi keeps the conversations held in dir, or in any directory if it is empty.
func sessionFiles(dir string) (files []string) {
	home, _ := os.UserHomeDir()
	expand := func(path string) string {
		if rest, under := strings.CutPrefix(path+"/", "~/"); under {
			return filepath.Join(home, rest)
		}
		if !filepath.IsAbs(path) {
			return filepath.Join(dir, path)
		}
		return path
	}
	setting := func(folder string) string {
		text, _ := userfile.Read(filepath.Join(folder, "settings.json"))
		return gjson.Get(text, "sessionDir").Str
	}
	own := expand(cmp.Or(os.Getenv("PI_CODING_AGENT_DIR"), "~/.pi/agent"))
	var folders []string
	chosen := cmp.Or(os.Getenv("PI_CODING_AGENT_SESSION_DIR"), setting(filepath.Join(dir, ".pi")), setting(own))
	if chosen != "" {
		folders = []string{expand(chosen)}
	} else if resolved, err := filepath.EvalSymlinks(dir); dir != "" && err == nil {
		flat := strings.NewReplacer("/", "-", `\`, "-", ":",
			"-").Replace(strings.TrimPrefix(resolved, string(filepath.Separator)))
		folders = []string{filepath.Join(own, "sessions", "--"+flat+"--")}
	} else {
		folders = entries(filepath.Join(own, "sessions"), "--")
	}
	for _, folder := range folders {
		files = append(files, entries(folder, ".jsonl")...)
	}
	return files
}

func entries(folder, suffix string) (paths []string) {
	all, _ := os.ReadDir(folder)
	for _, entry := range all {
		if strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

// findSession returns the file of a conversation. Pi works where the file says, so that must be dir.
func findSession(dir, id string) (string, error) {
	for _, file := range sessionFiles(dir) {
		if sessionID(file) == id && sameDir(readSession(file).Cwd, dir) {
			return file, nil
		}
	}
	return "", fault.Agent.Errorf("Pi has no conversation %s in %s", id, dir).Try("open a new session")
}

func sameDir(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// readSession reads a file as far as its first prompt, which is its title.
func readSession(path string) acp.SessionInfo {
	info := acp.SessionInfo{SessionId: acp.SessionId(sessionID(path))}
	stat, err := os.Stat(path)
	if err != nil || !stat.Mode().IsRegular() {
		return info
	}
	file, err := os.Open(path)
	if err != nil {
		return info
	}
	defer file.Close()
	info.UpdatedAt = new(stat.ModTime().UTC().Format(time.RFC3339))
	for lines := bufio.NewScanner(file); info.Title == nil && lines.Scan(); {
		if entry := gjson.Parse(lines.Text()); entry.Get("type").Str == "session" {
			info.Cwd = entry.Get("cwd").Str
		} else if entry.Get("message.role").Str == "user" {
			title, _, _ := strings.Cut(entry.Get("message.content.0.text").Str, "\n")
			info.Title = &title
		}
	}
	return info
}

func list(_ context.Context, _ agentside.CLI, dir string) (found []acp.SessionInfo, err error) {
	for _, file := range sessionFiles(dir) {
		if info := readSession(file); info.Cwd != "" && (dir == "" || sameDir(info.Cwd, dir)) {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b acp.SessionInfo) int { return cmp.Compare(*b.UpdatedAt, *a.UpdatedAt) })
	return found, nil
}

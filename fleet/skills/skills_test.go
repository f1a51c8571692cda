package skills

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meltemi/internal/fault"
)

// disk is a scratch folder whose paths are written with slashes.
type disk struct {
	*testing.T
	root string
}

func newDisk(t *testing.T) disk { return disk{t, resolve(t.TempDir())} }

func (d disk) at(path string) string { return filepath.Join(d.root, path) }

func (d disk) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d disk) write(path, text string) {
	d.check(os.MkdirAll(filepath.Dir(d.at(path)), 0o700))
	d.check(os.WriteFile(d.at(path), []byte(text), 0o600))
}

func (d disk) link(path, target string) {
	d.check(os.MkdirAll(filepath.Dir(d.at(path)), 0o700))
	if err := os.Symlink(d.at(target), d.at(path)); err != nil {
		d.Skip(err)
	}
}

func (d disk) source(agent string, nested bool, folders ...string) Source {
	s := Source{Agent: agent, Nested: nested}
	for _, folder := range folders {
		s.Folders = append(s.Folders, Folder{d.at(folder), Global})
	}
	return s
}

func (d disk) deletable(found Inventory, path string) (Copy, error) {
	skill, err := found.Find("", d.at(path))
	d.check(err)
	return found.Deletable(skill)
}

func TestFrontMatter(t *testing.T) {
	for header, want := range map[string]string{
		"description: Plain: with a colon # comment":      "Plain: with a colon",
		`description: "Say \"hi\"\n# twice" # comment`:    `Say "hi" # twice`,
		"description: 'It''s café'":                       "It's café",
		"description: >-\n  Folded\n\n  # text\nother: x": "Folded # text",
		"description:\n  On the\n  next lines":            "On the next lines",
		"metadata:\n  description: nested":                "",
	} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			front, body := splitFrontMatter(strings.ReplaceAll("---\nname: a\n"+header+"\n---\nbody", "\n", lineEnd))
			if front != (frontMatter{"a", want}) || body != "body" {
				t.Errorf("%q gave %+v and %q", header, front, body)
			}
		}
	}
}

func FuzzFrontMatter(f *testing.F) {
	for _, seed := range []string{
		"", "---", "---\nname: '\n---", "---\n name: x\ndescription: |\n---\nx", "---\nname:\n |\n---\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		front, body := splitFrontMatter(text)
		if !strings.HasSuffix(text, body) || strings.ContainsAny(front.Name+front.Description, "\r\n") {
			t.Errorf("%+v and %q", front, body)
		}
	})
}

func TestOneFolderReachedTwiceIsOneCopy(t *testing.T) {
	d := newDisk(t)
	d.write("shared/pdf/SKILL.md", "\ufeff---\r\nname: reader\r\n---\r\n")
	d.write("shared/group/deep/SKILL.md", "")
	d.link("a/skills", "shared")
	d.link("shared/group/loop", "shared")
	found := Scan([]Source{d.source("flat", false, "a/skills"), d.source("nested", true, "shared")}, d.root)
	var got []string
	for _, c := range found.allCopies {
		got = append(got, c.Name+" "+strings.Join(c.Agents, ","))
	}
	if want := []string{"deep nested", "reader flat,nested"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDeleteFollowsNoLink(t *testing.T) {
	d := newDisk(t)
	d.write("a/pdf/SKILL.md", "")
	d.write("elsewhere/data", "")
	d.link("a/pdf/data", "elsewhere")
	d.link("b/pdf", "a/pdf")
	d.link("c/pdf", "b/pdf")
	found := Scan([]Source{d.source("x", false, "a", "b", "c")}, d.root)
	if _, err := found.Deletable(found.Skills[0]); !fault.Usage.Is(err) {
		t.Errorf("three copies by one name: %v", err)
	}
	for _, step := range []struct {
		path, survivor string
		broken         int
	}{{"b/pdf", "a/pdf/SKILL.md", 1}, {"a/pdf", "elsewhere/data", 2}} {
		c, err := d.deletable(found, step.path)
		d.check(err)
		if broken := found.LinksInto(c); len(broken) != step.broken {
			t.Errorf("deleting %s breaks %q", step.path, broken)
		}
		d.check(c.Delete())
		if _, err := os.Lstat(d.at(step.path)); err == nil {
			t.Errorf("%s remains", step.path)
		}
		_, err = os.Stat(d.at(step.survivor))
		d.check(err)
	}
}

func TestWhatIsNotOneCopyOfTheUsersIsRefused(t *testing.T) {
	d := newDisk(t)
	d.write("codex/config.toml", `[plugins."kit@m"]`)
	d.write("codex/plugins/cache/m/kit/1/skills/listed/SKILL.md", "")
	d.write("codex/plugins/cache/m/kit/1/extra/unlisted/SKILL.md", "")
	d.link("a", "codex/plugins/cache/m/kit/1/skills")
	d.link("b", "codex/plugins/cache/m/kit/1/extra")
	d.write("c/pack/SKILL.md", "")
	d.write("c/pack/inner/SKILL.md", "")
	found := Scan([]Source{
		d.source("x", false, "a", "b", "c", "c/pack"), {Agent: "codex", Plugins: "codex", Home: d.at("codex")},
	}, d.root)
	for _, path := range []string{"a/listed", "b/unlisted", "c/pack"} {
		if _, err := d.deletable(found, path); !fault.Refused.Is(err) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestManifestAddsComponentsButCannotLeaveThePlugin(t *testing.T) {
	d := newDisk(t)
	const root = "codex/plugins/cache/m/kit/1/"
	d.write("codex/config.toml", `[plugins."kit@m"]`)
	d.write(root+".codex-plugin/plugin.json",
		`{"skills":["./more/","./one","../../"],"mcpServers":[{"inline":{}},"./servers.json"]}`)
	d.write(root+"more/a/SKILL.md", "")
	d.write(root+"one/SKILL.md", "")
	d.write(root+"../../outside/SKILL.md", "")
	d.write(root+"servers.json", `{"bare":{}}`)
	p := Scan([]Source{{Plugins: "codex", Home: d.at("codex")}}, d.root).Plugins[0]
	if !slices.Equal(p.Skills, []string{"a", "one"}) || !slices.Equal(p.MCPServers, []string{"bare", "inline"}) {
		t.Errorf("%+v", p)
	}
}

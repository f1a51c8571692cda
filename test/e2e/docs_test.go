//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"meltemi/commands"
	"meltemi/test/harness"
)

// standIns are the agents and profiles that the manual names without declaring. The demo agent plays them.
var standIns = strings.Fields("claude-code claude-work claude-personal codex-cli codex-alt gemini-cli opencode")

var (
	fencedBlock  = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	markdownLink = regexp.MustCompile(`\]\(([^):#]+)[)#]`)
)

// TestTheManual runs each page's blocks in order, in one repository:
//
//	console   lines after "$ " are run, and must succeed
//	lua       is run as a script, or loaded if its first line is "-- init.lua"
//	toml      is loaded as the file that its first line names
//	sh        has its meltemi verbs and flags checked
func TestTheManual(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob(filepath.Join(harness.Root(), "docs", "*.md"))
	for _, path := range append(pages, filepath.Join(harness.Root(), "README.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			p := newPage(t)
			text := p.Read(path)
			for _, link := range markdownLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
				if !p.Exists(filepath.Join(filepath.Dir(path), link[1])) {
					t.Errorf("the link to %s is broken", link[1])
				}
			}
			for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
				p.run(block[1], block[2])
			}
		})
	}
}

type page struct {
	*harness.Box
	config string // the page's own config.toml
}

func newPage(t *testing.T) *page {
	p := &page{Box: harness.New(t)}
	p.Write("README.md", "A project.\n")
	p.Write("../bin/go", "#!/bin/sh\n") // the manual's usual check command
	p.Check(os.CopyFS(p.Path("examples"), os.DirFS(filepath.Join(harness.Root(), "examples"))))
	p.Repository()
	p.writeConfig()
	return p
}

// writeConfig adds the stand-ins that the page does not declare itself.
func (p *page) writeConfig() {
	text := p.config
	for _, name := range standIns {
		if !strings.Contains(p.config, fmt.Sprintf("name = %q", name)) {
			text += fmt.Sprintf("\n[[fleet.custom]]\nid = %q\ncommand = [\"meltemi\", \"adapter\", \"demo\"]\n", name)
		}
	}
	p.Write("../config/config.toml", text)
}

func (p *page) run(language, block string) {
	p.T.Helper()
	switch first, _, _ := strings.Cut(block, "\n"); {
	case language == "console":
		for line := range strings.Lines(strings.ReplaceAll(block, "\\\n", " ")) {
			if command, typed := strings.CutPrefix(line, "$ "); typed {
				p.Start(p.Command("bash", "-o", "pipefail", "-c", command))().Exits(0)
			}
		}
	case language == "sh":
		p.checkVerbs(block)
	case language == "lua" && first != "-- init.lua":
		p.Write("../snippet.lua", block)
		p.Run("run", "../snippet.lua").Exits(0)
	case first == "# config.toml":
		p.config = block
		p.writeConfig()
		p.Run("fleet").Exits(0)
	case first == "# permissions.toml" || first == "-- init.lua":
		p.Write("../config/"+strings.Fields(first)[1], block)
		p.Run("policy", "check", "--command", "ls").Omits("error:")
	case language == "toml":
		p.T.Errorf("a toml block must start by naming its file:\n%s", block)
	}
}

func (p *page) checkVerbs(block string) {
	p.T.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(block), "")
	if err != nil {
		p.T.Fatalf("%v in:\n%s", err, block)
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) < 2 || call.Args[0].Lit() != "meltemi" {
			continue
		}
		var words []string
		for _, word := range call.Args[1:] {
			text, _ := expand.Literal(&expand.Config{}, word)
			words = append(words, text)
		}
		if words[0] == "adapter" || words[0] == "completion" || words[0] == "help" {
			continue
		}
		if !slices.ContainsFunc(commands.Table(), func(v *commands.Verb) bool {
			return strings.HasPrefix(strings.Join(words, " ")+" ", v.Name+" ")
		}) {
			p.T.Errorf("meltemi %s is no verb", strings.Join(words, " "))
		} else if words[0] != "run" { // whose flags are the script's
			if end := slices.Index(words, "--"); end >= 0 { // after which --help would be an argument
				words = words[:end]
			}
			p.Run(append(words, "--help")...).Exits(0)
		}
	}
}

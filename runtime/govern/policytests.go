package govern

import (
	"cmp"
	"context"
	"slices"

	"meltemi/internal/fault"
	"meltemi/internal/userfile"
	"meltemi/runtime/project"
	"meltemi/sessions/policy"
)

// Case is the outcome of one example or test.
type Case struct {
	Source  string `json:"source"` // file:line
	Name    string `json:"name"`
	Problem string `json:"problem,omitzero"` // empty if it passed
}

// Tests is the result of `policy test`.
type Tests struct {
	Passed  int      `json:"passed"`
	Failed  int      `json:"failed"`
	Cases   []Case   `json:"cases"`
	Skipped []string `json:"skipped,omitempty"` // test files that wait for trust
}

// ExitStatus is 1 if a test failed or could not be run.
func (t Tests) ExitStatus() int { return min(t.Failed+len(t.Skipped), fault.ExitFailed) }

func (t *Tests) add(cases ...Case) {
	for _, tried := range cases {
		t.Cases = append(t.Cases, tried)
		if tried.Problem == "" {
			t.Passed++
		} else {
			t.Failed++
		}
	}
}

// Test runs the rules' examples, and the Lua tests at paths. With no paths it runs the *_test.lua of
// the config folder and of dir's project.
func (g *Governor) Test(ctx context.Context, dir string, paths []string) (tests Tests, err error) {
	p, err := g.projects.Load(dir)
	if err != nil {
		return tests, err
	}
	rules, unused, err := p.Rules(policy.ParseUnchecked)
	if err != nil {
		return tests, err
	}
	for _, rule := range slices.Concat(rules, unused) {
		for _, example := range rule.Examples() {
			tests.add(Case{rule.Source, example.Name, example.Problem})
		}
	}
	if tests.Failed > 0 {
		return tests, nil // the policy does not load, so every Lua test would fail
	}
	init, err := g.inits.hold(p)
	if err != nil {
		return tests, err
	}
	defer init.release()
	var files []project.LuaFile
	files, tests.Skipped, err = testFiles(p, paths)
	for _, file := range files {
		tests.add(g.runTests(ctx, dir, file)...)
	}
	return tests, cmp.Or(err, ctx.Err())
}

func testFiles(p *project.Project, paths []string) (files []project.LuaFile, untrusted []string, err error) {
	if len(paths) == 0 {
		files, paths, untrusted, err = p.TestFiles()
		if err != nil {
			return nil, nil, err
		}
	}
	for _, path := range paths {
		text, err := userfile.Read(path)
		if err != nil {
			return nil, nil, err
		}
		files = append(files, project.LuaFile{Path: path, Text: text})
	}
	return files, untrusted, nil
}

func (g *Governor) runTests(ctx context.Context, dir string, file project.LuaFile) []Case {
	loaded, err := g.inits.load(dir, []project.LuaFile{file})
	if err != nil {
		return []Case{{file.Path, "loads", fault.From(err).Message}}
	}
	defer loaded.Close()
	if cases := loaded.Test(ctx); len(cases) > 0 {
		return cases
	}
	return []Case{{file.Path, "has tests", "it never calls m.test"}}
}

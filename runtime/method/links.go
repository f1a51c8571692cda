package method

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"meltemi/runtime/spec"
)

const scenarioLabel = "Scenario:"

// Words of a path that mark tests, and folders whose tests are somebody else's.
var (
	testWords = []string{
		"test", "tests", "testing", "testdata", "unittest", "unittests", "spec", "specs", "e2e", "cypress", "selftests",
	}
	testExtensions = []string{".feature", ".bats", ".t", ".robot", ".txtar", ".cy", ".hurl", ".tftest"}
	foreignFolders = []string{".git", "node_modules", "vendor", "target", ".venv", "venv"}
	proseFiles     = []string{
		".md", ".markdown", ".mdx", ".rst", ".adoc", ".txt", ".log", ".patch", ".diff", ".orig", ".rej",
	}
)

// inlineTestMarks show, for the languages that keep tests beside the code, where those begin.
func inlineTestMarks(extension string) []string {
	switch extension {
	case ".rs":
		return []string{"#[test]", "#[cfg(test)]", "::test]", "::test("}
	case ".zig", ".nim":
		return []string{`test "`}
	case ".d":
		return []string{"unittest"}
	case ".py":
		return []string{"def test_", ">>> "}
	case ".erl":
		return []string{"eunit.hrl"}
	case ".ml":
		return []string{"let%test", "let%expect_test"}
	case ".rkt":
		return []string{"(module+ test"}
	case ".clj", ".cljs", ".cljc":
		return []string{"(deftest "}
	case ".js", ".ts":
		return []string{"import.meta.vitest", "Deno.test("}
	}
	return nil
}

// namedAsTest reports whether a word of the path, split also at capitals as in LoginTests.cs, marks a test.
func namedAsTest(file string) bool {
	var spaced strings.Builder
	previous := ' '
	for _, r := range file {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			r = ' '
		} else if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return slices.ContainsFunc(strings.Fields(spaced.String()), func(word string) bool {
		return slices.Contains(testWords, word)
	}) ||
		slices.Contains(testExtensions, path.Ext(file)) ||
		slices.Contains(testExtensions, path.Ext(strings.TrimSuffix(file, path.Ext(file))))
}

// scenarioKey is the form in which a scenario's name is compared with a test's.
func scenarioKey(name string) string {
	return spec.Key(strings.TrimRight(strings.TrimSpace(name), ". "))
}

// mentions returns the names that a line may be giving: the rest of the line, and that rest up to
// the end of the comment or the string that the label is in.
func mentions(line string) []string {
	before, rest, _ := strings.Cut(line, scenarioLabel)
	names := []string{rest}
	for _, closer := range []string{"*/", "-->", `"""`, "'''", "*)", "-}", "]]", "#>"} {
		if name, _, closed := strings.Cut(rest, closer); closed {
			names = append(names, name)
		}
	}
	if at := strings.LastIndexAny(before, "\"'`"); at >= 0 {
		quote := before[at : at+1]
		name, _, _ := strings.Cut(strings.ReplaceAll(rest, `\`+quote, "\x00"), quote)
		names = append(names, strings.ReplaceAll(name, "\x00", quote))
	}
	return names
}

// testLinks maps each scenario that a test among files names to the first such file:line.
func (p *Documents) testLinks(files []string) map[string]string {
	links := map[string]string{}
	for _, file := range files {
		for i, line := range strings.Split(p.testText(file), "\n") {
			if !strings.Contains(line, scenarioLabel) {
				continue
			}
			for _, name := range mentions(line) {
				key := scenarioKey(name)
				links[key] = cmp.Or(links[key], file+":"+strconv.Itoa(i+1))
			}
		}
	}
	return links
}

// testText returns the text of a file that holds tests and may name scenarios, and otherwise nothing.
func (p *Documents) testText(file string) string {
	extension := strings.ToLower(path.Ext(file))
	folders := strings.Split(path.Dir(file), "/")
	if slices.Contains(proseFiles, extension) || slices.ContainsFunc(folders, p.holdsNoTests) {
		return ""
	}
	marks := inlineTestMarks(extension)
	onlyTests := namedAsTest(file)
	if !onlyTests && marks == nil {
		return ""
	}
	data, _ := p.readBytes(file) // what is huge or unreadable is no test
	namesScenario := bytes.Contains(data, []byte(scenarioLabel)) && bytes.IndexByte(data, 0) < 0
	if encodingOf(data) == nil && !namesScenario {
		return ""
	}
	text, _ := decode(data)
	if !onlyTests && !slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(text, mark) }) {
		return ""
	}
	return text
}

// holdsNoTests recognises the folders of specs and of other people's code.
func (p *Documents) holdsNoTests(folder string) bool {
	holdsSpecs := folder == ownFolder || (folder == openSpecFolder && p.dialect == spec.OpenSpec)
	return holdsSpecs || slices.Contains(foreignFolders, folder)
}

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestAnArchiveHoldsEveryFileThatItsReadmeLinksTo(t *testing.T) {
	t.Chdir("../..")
	share := t.TempDir()
	if err := addShared(share); err != nil {
		t.Fatal(err)
	}
	manual := filepath.Join(share, "doc/meltemi")
	readme, err := os.ReadFile(filepath.Join(manual, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	linkToFile := regexp.MustCompile(`\]\(([^):#]+)[)#]`)
	links := linkToFile.FindAllStringSubmatch(string(readme), -1)
	if len(links) == 0 {
		t.Fatal("no link was found in the README")
	}
	for _, link := range links {
		if _, err := os.Stat(filepath.Join(manual, link[1])); err != nil {
			t.Errorf("the README links to %s, which is not packed", link[1])
		}
	}
}

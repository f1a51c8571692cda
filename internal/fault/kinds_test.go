package fault

import (
	"fmt"
	"os"
	"regexp"
	"testing"
)

func TestNoTwoKindsShareANameOrACode(t *testing.T) {
	names, codes := map[string]bool{}, map[int]bool{}
	for _, kind := range Kinds() {
		if names[kind.Name] || codes[kind.Code] {
			t.Errorf("%+v repeats a name or a code", kind)
		}
		names[kind.Name] = true
		codes[kind.Code] = true
	}
}

func TestTheManualListsEveryKind(t *testing.T) {
	page, err := os.ReadFile("../../docs/socket.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range Kinds() {
		if !regexp.MustCompile(fmt.Sprintf("(?m)^\\|.*%d.*`%s`", kind.Code, kind.Name)).Match(page) {
			t.Errorf("docs/socket.md lacks %d %s", kind.Code, kind.Name)
		}
	}
}

package scripting

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"meltemi/scripting/vm"
)

// The verbs' annotations are generated; this holds the others to the module.
func TestEveryMemberAndEventIsAnnotated(t *testing.T) {
	var all string
	for _, path := range []string{"types/meltemi.lua", "types/verbs.lua"} {
		text, err := os.ReadFile(path)
		if err == nil {
			_, err = vm.CompileProto(string(text), path)
		}
		if err != nil {
			t.Fatal(err)
		}
		all += string(text)
	}
	members := newState("", nil).memberNames()
	for _, name := range members {
		if verbNamed(name) == nil && !strings.Contains(all, "function m."+name+"(") &&
			!strings.Contains(all, "@field "+name+" meltemi.") {
			t.Errorf("m.%s is not annotated", name)
		}
	}
	for _, match := range regexp.MustCompile(`function m\.(\w+)`).FindAllStringSubmatch(all, -1) {
		if !slices.Contains(members, match[1]) {
			t.Errorf("m.%s is annotated, but does not exist", match[1])
		}
	}
	for _, name := range callbackNames() {
		if !strings.Contains(all, "@field "+name+"?") || !strings.Contains(all, `"`+name[len("on_"):]+`"`) {
			t.Errorf("%s or its event is not annotated", name)
		}
	}
}

func TestNoMemberHidesAVerb(t *testing.T) {
	s := newState("", nil)
	for _, name := range s.memberNames() {
		own := inLibrary()[name] != "" || s.module.RawGetString(name).String() != "nil"
		if own && verbNamed(name) != nil {
			t.Errorf("m.%s is both a verb and something else", name)
		}
	}
}

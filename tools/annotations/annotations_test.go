package annotations

import (
	"flag"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated annotations")

func TestAnnotationsAreCurrent(t *testing.T) {
	const path = "../../scripting/types/verbs.lua"
	want := Verbs()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("%s is stale: run go test ./tools/annotations -update", path)
	}
}

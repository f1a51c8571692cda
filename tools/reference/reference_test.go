package reference

import (
	"bytes"
	"flag"
	"os"
	"testing"

	"meltemi/internal/jsonx"
)

var update = flag.Bool("update", false, "rewrite the generated documents")

func TestGeneratedDocumentsAreCurrent(t *testing.T) {
	schema, err := Schema()
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := jsonx.Indent(schema)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string][]byte{
		"../../docs/reference.md":       Markdown(),
		"../../docs/socket.schema.json": append(encoded, '\n'),
	} {
		if *update {
			if err := os.WriteFile(path, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run go test ./tools/reference -update", path)
		}
	}
}

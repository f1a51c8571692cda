package sessions

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meltemi/internal/jsonx"
	"meltemi/internal/redact"
)

// logged streams text in chunks of the given size, and returns the answer that the log then holds.
func logged(t *testing.T, secrets []string, text string, size int) string {
	t.Helper()
	log := writeLog(t, "")
	w, err := openWriter(string(log))
	if err != nil {
		t.Fatal(err)
	}
	defer w.close()
	w.hide(redact.New(secrets...))
	for chunk := range slices.Chunk([]byte(text), size) {
		w.buffer(1,
			jsonx.Raw(fmt.Sprintf(`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%q}}`,
				chunk)))
		_ = w.append()
	}
	if err := w.append(Record{Type: RecordResult, Result: &Result{}}); err != nil {
		t.Fatal(err)
	}
	last, err := log.LastResult()
	if err != nil {
		t.Fatal(err)
	}
	return last.Text
}

func TestASecretIsHiddenHoweverItIsCutIntoChunks(t *testing.T) {
	const key = `sk-test-0123"456789`
	secrets := []string{key, "postgres"}
	const innocent = "ask sk-test-01 of postgres, or sk-test-"
	for size := 1; size < 60; size++ {
		if got := logged(t, secrets, innocent, size); got != innocent {
			t.Errorf("in chunks of %d, ordinary text became %q", size, got)
		}
		got := logged(t, secrets, "use "+key+key+" now", size)
		for _, start := range []string{"sk-", "sk", "s"} {
			got = strings.ReplaceAll(got, start+redact.Mark, redact.Mark)
		}
		if got != "use "+redact.Mark+redact.Mark+" now" {
			t.Errorf("in chunks of %d, the log has %q", size, got)
		}
	}
}

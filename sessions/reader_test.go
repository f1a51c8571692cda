package sessions

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

const sampleLog = `{"type":"header","t":1,"header":{"version":1,"id":"abc","name":"s"}}
{"type":"prompt","t":2,"turn":1,"prompt":{"text":"hi"}}
{"type":"turn","t":3,"turn":1}
{"type":"update","t":4,"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"kept"}}}
{"type":"update","t":5,"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"cut"}
{"type":"from the future","t":6}
{"type":"result","t":7}
{"type":"result","t":8,"turn":1,"result":{"stop_reason":"end_turn"}}
`

func writeLog(t *testing.T, text string) Log {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Log(path)
}

func TestDamagedAndUnknownLinesArePassedOver(t *testing.T) {
	log := writeLog(t, sampleLog)
	if last, err := log.LastResult(); err != nil || last.Text != "kept" || last.StopReason != StopEndTurn {
		t.Errorf("got %+v, %v", last, err)
	}
	if summary, err := log.Summary(); err != nil || summary.State != Interrupted || summary.Turns != 1 {
		t.Errorf("got %+v, %v", summary, err)
	}
	if _, err := writeLog(t, `{"type":"header","header":{"version":2}}`+"\n").Header(); err == nil {
		t.Error("a newer format was read")
	}
}

func FuzzLog(f *testing.F) {
	f.Add(sampleLog)
	f.Fuzz(func(t *testing.T, text string) {
		log := writeLog(t, text)
		_, _ = log.Summary()
		_, _ = log.LastResult()
		if offset, err := log.TurnCursor(1); err != nil || offset > log.Size() {
			t.Errorf("offset %d, %v", offset, err)
		}
		if err := log.CopyTo(io.Discard); err != nil {
			t.Error(err)
		}
	})
}

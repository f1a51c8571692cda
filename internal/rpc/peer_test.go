package rpc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"go.uber.org/goleak"

	"meltemi/internal/jsonx"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// callAgainst makes one call to something that answers with reply and then hangs up.
func callAgainst(t *testing.T, reply string) (result string, err error) {
	t.Helper()
	requests, toFar := io.Pipe()
	fromFar, replies := io.Pipe()
	go func() {
		_, _ = bufio.NewReader(requests).ReadString('\n')
		_, _ = io.WriteString(replies, reply)
		_ = replies.Close()
	}()
	peer := New(fromFar, toFar, Handler{})
	defer peer.Finish()
	err = peer.Call(t.Context(), "m", nil, &result)
	return result, err
}

func TestAnswersAsAgentsReallySendThem(t *testing.T) {
	for _, reply := range []string{
		`{"jsonrpc":"2.0","id":1,"result":"yes"}` + "\n",
		`{"id":"1","result":"yes","error":null}` + "\r\n",
		"banner\nno newline" + `{"id":1,"result":"yes"}` + "\n",
		`{"id":7,"result":"no"}` + "\n" + `{"id":1,"result":"yes"}`,
	} {
		if got, err := callAgainst(t, reply); got != "yes" || err != nil {
			t.Errorf("%q gave %q, %v", reply, got, err)
		}
	}
	if _, err := callAgainst(t, `{"id":1,"error":"just text"}`); err == nil || err.Error() != "just text" {
		t.Errorf("an error as a string gave %v", err)
	}
	if _, err := callAgainst(t, ""); !errors.Is(err, ErrClosed) {
		t.Errorf("no answer gave %v", err)
	}
}

func TestACallToSomethingThatStoppedReadingObeysItsContext(t *testing.T) {
	stuck, toFar := io.Pipe()
	fromFar, replies := io.Pipe()
	peer := New(fromFar, toFar, Handler{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 500 {
		if err := peer.Call(ctx, "m", nil, nil); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
	_ = stuck.Close()
	_ = replies.Close()
	peer.Finish()
}

func FuzzPeer(f *testing.F) {
	f.Add([]byte(`{"id":1,"method":"a","params":[1]}` + "\n" +
		`x{"method":"$/cancel_request","params":{"requestId":1}}`))
	f.Add(bytes.Repeat([]byte("["), 20_000))
	f.Fuzz(func(t *testing.T, input []byte) {
		var output bytes.Buffer
		New(bytes.NewReader(input), &output, Handler{}).Finish()
		for line := range bytes.Lines(output.Bytes()) {
			if !jsonx.Valid(line) {
				t.Errorf("wrote %q", line)
			}
		}
	})
}

func FuzzLines(f *testing.F) {
	f.Add("a\n\nb\r\n" + strings.Repeat("long", 5000) + "\nrest")
	f.Fuzz(func(t *testing.T, input string) {
		lines := Lines{From: iotest.HalfReader(strings.NewReader(input))}
		got := ""
		for batch, err := lines.Next(); err == nil; batch, err = lines.Next() {
			got += string(batch)
			if batch[len(batch)-1] != '\n' {
				t.Fatalf("a batch ends mid-line: %q", batch)
			}
		}
		if got+string(lines.Rest()) != input {
			t.Errorf("read %q", got)
		}
	})
}

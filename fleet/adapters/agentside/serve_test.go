package agentside

import (
	"io"
	"strings"
	"testing"

	"meltemi/internal/fault"
)

func TestAMessagePastTheLimitIsExplained(t *testing.T) {
	err := Adapter{Name: "test"}.Serve(strings.NewReader(strings.Repeat("x", maxMessage+1)+"\n"), io.Discard)
	if !fault.TooLarge.Is(err) {
		t.Errorf("got %v", err)
	}
}

package runner

import (
	"strings"
	"testing"
)

func TestOnlyTheEndOfLongOutputIsKept(t *testing.T) {
	var output ending
	for _, part := range []string{"a", "b", "c", "d"} {
		_, _ = output.Write([]byte(strings.Repeat(part, MaxOutput-1)))
	}
	if got := output.String(); got != "[earlier output left out]\nc"+strings.Repeat("d", MaxOutput-1) {
		t.Errorf("got %d bytes that start %q", len(got), got[:40])
	}
}

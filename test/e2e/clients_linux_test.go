package e2e

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"meltemi/internal/jsonx"
	"meltemi/test/harness"
)

func descriptorsOf(b *harness.Box, pid int) int {
	b.T.Helper()
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	b.Check(err)
	return len(open)
}

// peakMiB is the most memory that a process has held so far.
func peakMiB(b *harness.Box, pid int) int {
	b.T.Helper()
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(b.Read(fmt.Sprintf("/proc/%d/status", pid)))
	kib, err := strconv.Atoi(peak[1])
	b.Check(err)
	return kib >> 10
}

func TestDroppedFollowersOfAnIdleSessionReleaseTheirDescriptors(t *testing.T) {
	t.Parallel()
	for owner, params := range map[string]string{"serve": `{"name":"s"}`, "detached": `{"name":"s","detach":true}`} {
		t.Run(owner, func(t *testing.T) {
			t.Parallel()
			b := puppetBox(t)
			_, endpoint := startServe(b)
			opener := dial(b, endpoint)
			opener.call("initialize", "{}")
			opener.expect("session", params, `"name":"s"`)
			processes := statusOf(b).Processes
			count := func() (open int) {
				for _, process := range processes {
					open += descriptorsOf(b, process.PID)
				}
				return open
			}
			before := count()
			followers := make([]*socketClient, 200)
			for i := range followers {
				followers[i] = dial(b, endpoint)
				followers[i].call("initialize", `{"events":true}`)
				followers[i].expect("log", `{"session":"s","follow":true}`, `"method":"event"`)
			}
			during := count()
			for _, follower := range followers {
				b.Check(follower.Close())
			}
			b.Eventually("the descriptors to be released", func() bool { return count() <= before })
			t.Logf("descriptors: %d before, %d with the followers, %d after", before, during, count())
		})
	}
}

// writeUntilHeldUp returns what is left of data once the other side has stopped taking it.
func writeUntilHeldUp(client *socketClient, data []byte) []byte {
	for len(data) > 0 {
		client.box.Check(client.SetWriteDeadline(time.Now().Add(2 * time.Second)))
		n, err := client.Write(data)
		data = data[n:]
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			client.box.Check(err)
		} else if n == 0 {
			break
		}
	}
	client.box.Check(client.SetDeadline(time.Now().Add(harness.Patience)))
	return data
}

func TestAClientThatDoesNotReadIsHeldUpAndThenAnswered(t *testing.T) {
	t.Parallel()
	const calls = 20000
	b := puppetBox(t)
	pid, endpoint := startServe(b)
	client := dial(b, endpoint)
	client.call("initialize", "{}")
	client.expect("session", `{"name":"s","prompt":"hello"}`, `"text":"ok"`)
	before := peakMiB(b, pid)

	var requests []byte
	for id := range calls {
		requests = fmt.Appendf(requests, `{"jsonrpc":"2.0","id":%d,"method":"sessions","params":{}}`+"\n", id)
	}
	unsent := writeUntilHeldUp(client, requests)
	heldUp := peakMiB(b, pid)
	if len(unsent) == 0 {
		t.Error("`serve` took every call in, though no answer was read")
	}
	b.Run("direct", "s", "say meanwhile").Exits(0).Says("meanwhile")

	sent := make(chan error, 1)
	go func() {
		_, err := client.Write(unsent)
		sent <- err
	}()
	answered := map[int]bool{}
	for range calls {
		line, err := client.answers.ReadString('\n')
		b.Check(err)
		var answer struct {
			ID int `json:"id"`
		}
		b.Check(jsonx.Unmarshal([]byte(line), &answer))
		if answered[answer.ID] || !strings.Contains(line, `"name":"s"`) {
			t.Fatalf("a second answer, or a wrong one: %s", line)
		}
		answered[answer.ID] = true
	}
	b.Check(<-sent)
	after := peakMiB(b, pid)
	t.Logf("peak memory: %d MiB before, %d held up with %d calls unsent, %d at the end",
		before, heldUp, strings.Count(string(unsent), "\n"), after)
	if after-before > 100 && !harness.DetectsRaces() { // which takes several times the memory
		t.Errorf("the peak grew from %d MiB to %d", before, after)
	}
}

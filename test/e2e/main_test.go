// Package e2e tests the built binary as a user meets it, with the demo agent and scripted ones.
package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"meltemi/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// killsToTry is a few, or MELTEMI_TEST_KILLS for a longer run.
func killsToTry() int {
	n, _ := strconv.Atoi(os.Getenv("MELTEMI_TEST_KILLS"))
	return cmp.Or(n, 6)
}

// TestScripts runs every folder of testdata/scripts as a subtest.
func TestScripts(t *testing.T) {
	topics, err := os.ReadDir("testdata/scripts")
	if err != nil {
		t.Fatal(err)
	}
	for _, topic := range topics {
		t.Run(topic.Name(), func(t *testing.T) { harness.Scripts(t, filepath.Join("testdata/scripts", topic.Name())) })
	}
}
